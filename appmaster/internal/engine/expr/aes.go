package expr

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/appmaster/engine/vector"
)

// Both take the data, the key, the mode, the padding and last the associated data. Encryption has the IV before that.
func init() {
	text, data := vector.String, vector.Binary
	register("aes_encrypt", function{bind: takes(data, data, data, text, text, data, data), kernel: withAES((*aesCipher).encrypt), secret: true})
	register("aes_decrypt", function{bind: takes(data, data, data, text, text, data), kernel: withAES((*aesCipher).decrypt), secret: true})
}

// aesCipher is kept for as long as the key and the mode stay the same.
type aesCipher struct {
	key, mode, padding string
	block              cipher.Block
	gcm                cipher.AEAD // nil in the other modes
	ivSize             int         // 0 in ECB mode
}

var errAES = errors.New("the data wasn't encrypted with this key and mode (INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR); use try_aes_decrypt")

func withAES(run func(c *aesCipher, dst []byte, args []*vector.Vector, i int) ([]byte, error)) func(*Expr) Kernel {
	return func(*Expr) Kernel {
		var c *aesCipher
		return buildsTextOrFails(func(dst []byte, args []*vector.Vector, i int) (_ []byte, err error) {
			if key, mode, padding := args[1].StringAt(i), args[2].StringAt(i), args[3].StringAt(i); c == nil || c.key != key || c.mode != mode || c.padding != padding {
				if c, err = newAES(strings.Clone(key), strings.Clone(mode), strings.Clone(padding)); err != nil {
					return nil, err
				}
			}
			return run(c, dst, args, i)
		})
	}
}

func newAES(key, mode, padding string) (c *aesCipher, err error) {
	c = &aesCipher{key: key, mode: mode, padding: padding}
	if c.block, err = aes.NewCipher([]byte(key)); err != nil {
		return nil, fmt.Errorf("a key has 16, 24 or 32 bytes, not %d (INVALID_PARAMETER_VALUE.AES_KEY_LENGTH)", len(key))
	}
	switch strings.ToUpper(mode + " " + padding) {
	case "ECB PKCS", "ECB DEFAULT":
	case "CBC PKCS", "CBC DEFAULT":
		c.ivSize = aes.BlockSize
	case "GCM NONE", "GCM DEFAULT":
		if c.gcm, err = cipher.NewGCM(c.block); err == nil {
			c.ivSize = c.gcm.NonceSize()
		}
	default:
		return nil, fmt.Errorf("there is no mode %s with the padding %s (UNSUPPORTED_FEATURE.AES_MODE); use GCM, CBC or ECB", mode, padding)
	}
	return c, err
}

func (c *aesCipher) encrypt(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
	data, iv, associated := args[0].BytesAt(i), args[4].BytesAt(i), args[5].BytesAt(i)
	if len(iv) == 0 {
		iv = make([]byte, c.ivSize)
		rand.Read(iv)
	}
	switch dst = append(dst, iv...); {
	case len(iv) != c.ivSize:
		return nil, fmt.Errorf("an IV of %s has %d bytes, not %d (INVALID_PARAMETER_VALUE.AES_IV_LENGTH)", c.mode, c.ivSize, len(iv))
	case c.gcm != nil:
		return c.gcm.Seal(slices.Grow(dst, len(data)+c.gcm.Overhead()), iv, data, associated), nil
	case len(associated) > 0:
		return nil, errAssociated
	}
	start, padding := len(dst), aes.BlockSize-len(data)%aes.BlockSize
	dst = append(append(dst, data...), bytes.Repeat([]byte{byte(padding)}, padding)...)
	inBlocks(dst[start:], iv, c.block, c.block.Encrypt, cipher.NewCBCEncrypter)
	return dst, nil
}

var errAssociated = errors.New("only GCM takes associated data (UNSUPPORTED_FEATURE.AES_MODE_AAD)")

func (c *aesCipher) decrypt(dst []byte, args []*vector.Vector, i int) ([]byte, error) {
	data, associated := args[0].BytesAt(i), args[4].BytesAt(i)
	if len(data) < c.ivSize {
		return nil, errAES
	}
	iv, data := data[:c.ivSize], data[c.ivSize:]
	switch {
	case c.gcm != nil:
		if dst, err := c.gcm.Open(slices.Grow(dst, len(data)), iv, data, associated); err == nil {
			return dst, nil
		}
		return nil, errAES
	case len(associated) > 0 && c.ivSize > 0:
		return nil, errAssociated
	case len(data)%aes.BlockSize != 0:
		return nil, errAES
	case len(data) == 0:
		return dst, nil
	}
	dst = append(dst, data...)
	inBlocks(dst[len(dst)-len(data):], iv, c.block, c.block.Decrypt, cipher.NewCBCDecrypter)
	last := dst[len(dst)-1:]
	if n := int(last[0]); n >= 1 && n <= aes.BlockSize && bytes.Count(dst[len(dst)-n:], last) == n {
		return dst[:len(dst)-n], nil
	}
	return nil, errAES
}

// inBlocks changes data in place: in CBC mode if there is an IV, and otherwise block by block.
func inBlocks(data, iv []byte, b cipher.Block, one func(dst, src []byte), chained func(cipher.Block, []byte) cipher.BlockMode) {
	if len(iv) > 0 {
		chained(b, iv).CryptBlocks(data, data)
		return
	}
	for block := range slices.Chunk(data, aes.BlockSize) {
		one(block, block)
	}
}
