package filesystem

// Reserve does nothing on macOS.
func (*realFile) Reserve(_, _ int64) {}
