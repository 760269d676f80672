package storage

import "encoding/binary"

const (
	boundsName  = "bounds"
	boundsBytes = 16 + checksumBytes
)

// bounds is what the log files cannot tell. It has a file of its own, which
// outlasts a damaged or deleted checkpoint. Neither offset ever falls.
type bounds struct {
	Start int64 // DeleteRecords removed all below it
	Floor int64 // offsets below it may have belonged to records that damage took
}

// saveBounds makes l.bounds durable. The caller holds l.saving.
func (l *Log) saveBounds() error {
	path := l.path(boundsName)
	return replaceFile(l.store.files, path, path+temporarySuffix, writing(appendChecksum(appendValue(nil, l.bounds))))
}

func decodeBounds(contents []byte) (bounds, bool) {
	var decoded bounds
	body, ok := stripChecksum(contents)
	if !ok {
		return bounds{}, false
	}
	if _, err := binary.Decode(body, binary.BigEndian, &decoded); err != nil || decoded.Start < 0 || decoded.Floor < 0 {
		return bounds{}, false
	}
	return decoded, true
}
