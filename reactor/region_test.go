package reactor

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/headgate-kafka/headgate/reactor/internal/output"
)

type testFile struct {
	*os.File
	hidden bool // offers no descriptor
	lent   atomic.Int32
}

func newTestFile(t *testing.T, content string) *testFile {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	file, err := os.Open(path)
	must(t, err)
	f := &testFile{File: file}
	t.Cleanup(func() {
		if f.lent.Load() != 0 {
			t.Errorf("%d parts were not released exactly once", f.lent.Load())
		}
		must(t, file.Close())
	})
	return f
}

func (f *testFile) Descriptor() (int, bool) { return int(f.Fd()), !f.hidden }
func (f *testFile) Release()                { f.lent.Add(-1) }

func (f *testFile) part(before string, offset, length int) Part {
	f.lent.Add(1)
	return Part{Bytes: []byte(before), File: f, Offset: int64(offset), Length: int64(length)}
}

func TestRepliesMixBytesAndFileRegions(t *testing.T) {
	content := noise(1, 3*output.WarmWindowBytes)
	authority := newAuthority(t)
	for _, mode := range []string{"sendfile", "later", "no descriptor", "TLS"} {
		t.Run(mode, func(t *testing.T) {
			file := newTestFile(t, content)
			file.hidden = mode == "no descriptor"
			config := handle(func(r *Request) {
				size, _ := strconv.Atoi(string(r.Frame()))
				parts := []Part{file.part("a", 5, size), file.part("", 0, 3), file.part("b", 0, 0), {Bytes: []byte("c")}}
				if mode == "later" {
					go r.ReplyParts(parts...)
				} else {
					r.ReplyParts(parts...)
				}
			})
			var c *testClient
			if mode == "TLS" {
				c = authority.connect(t, serve(t, Config{}, authority.secure(config)).address)
			} else {
				c = serve(t, Config{}, config).connect()
			}
			sizes := []int{1, 70000, len(content) - 5, 100}
			for _, size := range sizes {
				c.send(strconv.Itoa(size))
			}
			for _, size := range sizes {
				c.expect("a" + content[5:5+size] + content[:3] + "bc")
			}
		})
	}
}

func TestFilesAreReleasedWhenTheClientGoesAway(t *testing.T) {
	const size = 16 << 20
	file := newTestFile(t, noise(1, size))
	s := serve(t, Config{}, handle(func(r *Request) { r.ReplyParts(file.part("", 0, size), file.part("", 0, size)) }))
	c := s.connect()
	c.send("one", "two")
	_, err := io.ReadFull(c, make([]byte, 100))
	must(t, err)
	c.reset()
	s.awaitConnections(0)
}

func TestFileThatIsTooShortClosesTheConnection(t *testing.T) {
	file := newTestFile(t, "short")
	s := serve(t, Config{}, handle(func(r *Request) { r.ReplyParts(file.part("", 0, 100)) }))
	c := s.connect()
	c.send("x")
	if _, err := readFrame(c); err == nil {
		t.Fatal("got a whole frame")
	}
	s.awaitLog("reading a file for its reply")
}

type panickyFile struct{ released chan struct{} }

func (panickyFile) ReadAt([]byte, int64) (int, error) { panic("a bug") }
func (panickyFile) Descriptor() (int, bool)           { return 0, false }
func (f panickyFile) Release()                        { close(f.released) }

func TestFileThatPanicsIsStillReleased(t *testing.T) {
	file := panickyFile{make(chan struct{})}
	s := serve(t, Config{}, handle(func(r *Request) { r.ReplyParts(Part{File: file, Length: 100}) }))
	s.connect().send("read it")
	s.awaitLog("a bug")
	receive(t, file.released)
}

// rememberingFile says that the ranges at its start are cached, and reports the others as they are noted.
type rememberingFile struct {
	*testFile
	noted chan [2]int64
}

func (rememberingFile) Cached(offset, _ int64) bool       { return offset == 0 }
func (f rememberingFile) NoteCached(offset, length int64) { f.noted <- [2]int64{offset, length} }

func TestOnlyWindowsThatAMemoLacksAreWarmed(t *testing.T) {
	content := noise(1, output.WarmWindowBytes+100)
	file := rememberingFile{newTestFile(t, content), make(chan [2]int64, 2)}
	c := serve(t, Config{}, handle(func(r *Request) {
		part := file.part("", 0, len(content))
		part.File = file
		r.ReplyParts(part)
	})).connect()
	c.send("x")
	c.expect(content)
	if first := receive(t, file.noted); first != [2]int64{output.WarmWindowBytes, 100} {
		t.Errorf("warmed %v first", first)
	}
}

func TestReplyStaysChargedUntilItsEndHasLeft(t *testing.T) {
	file := newTestFile(t, noise(1, 1<<20))
	s := serve(t, Config{}, handle(func(r *Request) {
		parts := []Part{{Bytes: r.Borrow(maxReplyBufferBytes)}}
		for range 64 {
			parts = append(parts, file.part("", 0, 1<<20))
		}
		r.ReplyParts(parts...)
	}))
	c := s.connect()
	c.send("x")
	_, err := io.CopyN(io.Discard, c, 2*maxReplyBufferBytes)
	must(t, err)
	eventually(t, "the buffer is charged", func() bool { return s.Stats().ResponseMemory.Used == prefixBytes+maxReplyBufferBytes })
	c.reset()
	s.awaitConnections(0)
}
