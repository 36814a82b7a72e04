package format

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bobbin/bobbin/internal/storage"
)

// Subfolders says what to do with a folder that lies among a table's files or key=value folders, and isn't one of those.
type Subfolders uint8

// The choices.
const (
	SubfoldersByName Subfolders = iota // one that is named as a backup is left out, and any other is an error
	ReadSubfolders
	SkipSubfolders
)

var (
	copyExtensions = strings.Fields(".bak .backup .orig .tmp .temp .partial .crdownload .filepart .crc .md5 .sha1 .sha256 .sha512")
	backupName     = regexp.MustCompile(`(?i)^(.*[-_. ])?(backups?|bak|tmp|trash)([-_. \d].*)?$`)
	backupValue    = regexp.MustCompile(`(?i)=[-\d]+[._](bak|backup|old|orig)$`)
)

// isCopy knows what editors, downloads, checksum tools and Windows leave beside a file, such as orders.csv.bak.
func (f listed) isCopy() bool {
	name := strings.ToLower(storage.Base(f.Location))
	extension := path.Ext(name)
	return !f.logged && (strings.HasSuffix(name, "~") || name == "thumbs.db" || name == "desktop.ini" ||
		slices.Contains(copyExtensions, extension) && path.Ext(strings.TrimSuffix(name, extension)) != "")
}

// copyMark is what file managers and browsers add to the name of a second file, as in "orders (1).csv".
var copyMark = regexp.MustCompile(`(?i)( - copy| copy| \((another )?copy\))( \(?\d+\)?)?(\.[^/]+)$| \(\d+\)(\.[^/]+)$`)

// checkTwins refuses a file that seems to be another of the sorted files again, copied or compressed.
func checkTwins(files []listed) error {
	for _, file := range files {
		var original listed
		switch name := storage.Base(file.Location); {
		case file.logged || file.depth == 0:
			continue
		case IsCompressed(name):
			original.Location = strings.TrimSuffix(file.Location, path.Ext(name))
		case strings.Contains(name, " "):
			original.Location = copyMark.ReplaceAllString(file.Location, "$4$5")
		}
		at, ok := slices.BinarySearchFunc(files, original, byLocation)
		if ok && original.Location != file.Location && (files[at].Size == file.Size || IsCompressed(file.Location)) && file.Size > 0 {
			return fmt.Errorf("%s seems to be a copy of %s, whose rows would then be read twice; remove one, or add frame.AllFiles to read both",
				file.Location, storage.Base(original.Location))
		}
	}
	return nil
}

// backupAbove returns a folder on a file's way that is named as a backup, such as backup or day=1.bak.
func (f listed) backupAbove() string {
	for dir, n := f.Location, 1; n < f.depth; n++ {
		dir = storage.Dir(dir)
		if name := storage.Base(dir); isKeyValue(name) && backupValue.MatchString(name) || !isKeyValue(name) && backupName.MatchString(name) {
			return dir
		}
	}
	return ""
}

// isHidden follows Hadoop's rule, by which _SUCCESS and .crc files are no data.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=")
}

// isNoData also knows what is still being copied, and the empty file by which some tools mark a folder on S3.
func isNoData(entry storage.Entry) bool {
	name := entry.Name()
	return isHidden(name) || !(entry.Dir && isKeyValue(name)) && (strings.HasSuffix(name, "._COPYING_") || strings.HasSuffix(name, "_$folder$"))
}

func isKeyValue(folder string) bool { return strings.IndexByte(folder, '=') > 0 }

// withoutStrays leaves out the files that are in a table's folder but not of the table, and returns what to tell the user.
func (l Listing) withoutStrays(files []listed) (kept []listed, notice string, err error) {
	// Where there is nothing else, as with the glob *.bak, the copies are what was asked for.
	if first := slices.IndexFunc(files, listed.isCopy); first >= 0 && !l.ReadCopies && slices.ContainsFunc(files, func(f listed) bool { return !f.isCopy() }) {
		notice = files[first].Location + " was left out, since its name says that it is a copy or no data; add frame.AllFiles to read it"
		files = slices.DeleteFunc(files, listed.isCopy)
	}
	if l.Subfolders == ReadSubfolders {
		return files, notice, nil
	}
	inBackup := func(f listed) bool { return f.backupAbove() != "" }
	if first := slices.IndexFunc(files, inBackup); first >= 0 && slices.ContainsFunc(files, func(f listed) bool { return !inBackup(f) }) {
		notice = files[first].backupAbove() + " was left out, since its name says that it is no part of the table; add frame.AllFiles to read it"
		files = slices.DeleteFunc(files, inBackup)
	}
	tables := map[string]bool{}
	for _, file := range files {
		for dir, n := storage.Dir(file.Location), 0; file.Size > 0 && n < file.depth && !tables[dir]; dir, n = storage.Dir(dir), n+1 {
			if tables[dir] = true; !isKeyValue(storage.Base(dir)) {
				break
			}
		}
	}
	for _, file := range files {
		switch stray := file.strayFolder(tables); {
		case stray == "":
			kept = append(kept, file)
		case l.Subfolders == SkipSubfolders || file.Size == 0:
		default:
			return nil, "", fmt.Errorf("%s has a table's files, and also the folder %s, which may or may not belong to it; "+
				"add frame.AllFiles to read that too, or frame.SkipSubfolders to leave it out", storage.Dir(stray), storage.Base(stray))
		}
	}
	return kept, notice, checkTwins(kept)
}

// strayFolder returns the outermost folder above a file that lies in a table and is no key=value folder of it.
func (f listed) strayFolder(tables map[string]bool) (stray string) {
	for dir, n := f.Location, 1; n < f.depth; n++ {
		if dir = storage.Dir(dir); !isKeyValue(storage.Base(dir)) && tables[storage.Dir(dir)] {
			stray = dir
		}
	}
	return stray
}
