package storage

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// temporarySuffix marks a file that is not yet complete.
const temporarySuffix = ".tmp"

func readFile(files filesystem.FileSystem, path string) ([]byte, error) {
	file, err := files.Open(path, filesystem.Existing)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(file)
	return io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
}

// writeFile creates a file and syncs its contents, but not its name.
func writeFile(files filesystem.FileSystem, path string, write func(io.Writer) error) error {
	file, err := files.Open(path, filesystem.CreateEmpty)
	if err != nil {
		return err
	}
	if err = write(io.NewOffsetWriter(file, 0)); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = files.Remove(path) // only to give the space back
	}
	return err
}

// replaceFile gives path new contents, durably and atomically. After an error
// it has the old or the new.
func replaceFile(files filesystem.FileSystem, path, temporary string, contents []byte) error {
	err := writeFile(files, temporary, func(w io.Writer) error {
		_, err := w.Write(contents)
		return err
	})
	if err != nil {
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
		if err = makeDirectories(files, parent); err == nil {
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
