package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/proto"
)

var errSealed = errors.New("the secrets were sealed for someone else, or by another cluster")

// sealer panics on errors that only a key of the wrong size would cause.
func (k *Keyring) sealer(key int, recipient string) cipher.AEAD {
	block, err := aes.NewCipher(k.mac(key, []byte("\x00seal "+recipient)))
	if err != nil {
		panic(err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		panic(err)
	}
	return aead
}

// Seal encrypts secrets that must pass through other hands, or a weak channel, on their way to a holder of these keys.
func (k *Keyring) Seal(recipient string, secrets proto.Message) []byte {
	plain, err := proto.Marshal(secrets)
	if err != nil {
		panic(err) // Only text that isn't UTF-8 does this, and none can arrive.
	}
	newest := len(k.keys) - 1
	return k.sealer(newest, recipient).Seal(binary.BigEndian.AppendUint32(nil, k.keys[newest].Id), nil, plain, nil)
}

// Unseal undoes Seal.
func (k *Keyring) Unseal(recipient string, sealed []byte, secrets proto.Message) error {
	const idSize = 4
	for i, key := range k.keys {
		if len(sealed) < idSize || binary.BigEndian.Uint32(sealed) != key.Id {
			continue
		}
		if plain, err := k.sealer(i, recipient).Open(nil, nil, sealed[idSize:], nil); err == nil {
			return proto.Unmarshal(plain, secrets)
		}
	}
	return errSealed
}
