package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// temporarySuffix marks a file that is not yet complete.
const temporarySuffix = ".tmp"

// maxSmallFileBytes bounds the files that are read whole, of which a topic's is the largest.
const maxSmallFileBytes = 16 << 20

var errFileTooLarge = fmt.Errorf("is larger than the limit of %d MiB", maxSmallFileBytes>>20)

func readFile(files filesystem.FileSystem, path string) ([]byte, error) {
	file, err := files.Open(path, filesystem.Existing)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(file)
	contents, err := io.ReadAll(io.NewSectionReader(file, 0, maxSmallFileBytes+1))
	if len(contents) > maxSmallFileBytes {
		return nil, fmt.Errorf("%s %w", path, errFileTooLarge)
	}
	return contents, err
}

// writing gives writeFile or replaceFile contents that are already in memory.
func writing(contents []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(contents)
		return err
	}
}

// writeFile creates a file and syncs its contents, but not its name.
func writeFile(files filesystem.FileSystem, path string, write func(io.Writer) error) error {
	file, err := files.Open(path, filesystem.CreateEmpty)
	if err != nil {
		return err
	}
	err = write(io.NewOffsetWriter(file, 0))
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err != nil {
		_ = files.Remove(path) // only to give the space back
	}
	return err
}

// replaceFile gives path new contents, durably and atomically. After an error
// it has the old or the new.
func replaceFile(files filesystem.FileSystem, path, temporary string, write func(io.Writer) error) error {
	if err := writeFile(files, temporary, write); err != nil {
		return err
	}
	if err := files.Rename(temporary, path); err != nil {
		return err
	}
	return files.SyncDirectory(filepath.Dir(path))
}

func removeFile(files filesystem.FileSystem, path string) error {
	return ignore(files.Remove(path), fs.ErrNotExist)
}

// removeDirectory removes a directory with all that is in it.
func removeDirectory(files filesystem.FileSystem, path string) error {
	entries, err := files.List(path)
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	for _, entry := range entries {
		remove := removeFile
		if entry.Directory {
			remove = removeDirectory
		}
		if err := remove(files, filepath.Join(path, entry.Name)); err != nil {
			return err
		}
	}
	return files.Remove(path)
}

// makeDirectories durably creates a directory and its missing parents.
func makeDirectories(files filesystem.FileSystem, path string) error {
	parent := filepath.Dir(path)
	err := files.MakeDirectory(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		err = makeDirectories(files, parent)
		if err == nil {
			err = files.MakeDirectory(path)
		}
	}
	if err != nil {
		return ignore(err, fs.ErrExist)
	}
	return files.SyncDirectory(parent)
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
