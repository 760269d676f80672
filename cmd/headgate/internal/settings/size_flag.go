package settings

import "math"

// A SizeFlag lets another command's flag take a size with the units that settings take.
type SizeFlag struct{ Bytes *int }

func (f SizeFlag) String() string { return formatSize(*f.Bytes) }

// Set parses a size.
func (f SizeFlag) Set(text string) (err error) {
	*f.Bytes, err = parseSizeWithin(text, 0, math.MaxInt)
	return err
}

// Type names the flag's value in help.
func (SizeFlag) Type() string { return "size" }
