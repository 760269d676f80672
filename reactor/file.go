package reactor

import "io"

// File is a file from which a reply is sent.
type File interface {
	io.ReaderAt
	// Descriptor returns the open file, if there is one for sendfile to use.
	Descriptor() (fd int, ok bool)
	// Release is called once for each Part, when it is no longer needed. It must not block.
	Release()
}

// CacheMemo may be implemented by a File. Before a region is sent, a worker makes sure that it is in the page cache,
// which adds about a sixth to its cost. A memo spares bytes that were just written or sent. It is for any goroutine.
type CacheMemo interface {
	// Cached reports whether a range was in the page cache a moment ago. If it errs, a loop waits for the disk.
	Cached(offset, length int64) bool
	// NoteCached is told of a range that is there now.
	NoteCached(offset, length int64)
}

// Part is a piece of a reply: Bytes, and then, if File is set, Length bytes of it from Offset.
type Part struct {
	Bytes          []byte
	File           File
	Offset, Length int64
}
