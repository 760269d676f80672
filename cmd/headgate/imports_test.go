package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/headgate-kafka/headgate/"

// layers lists the folders in the order of docs/architecture.md. Each may import only those before it.
var layers = []string{"reactor", "wire", "wire/client", "wire/producer", "handlers", "bench", "cmd/headgate"}

func layerOf(directory string) int {
	for i, layer := range slices.Backward(layers) {
		if directory == layer || strings.HasPrefix(directory, layer+"/") {
			return i
		}
	}
	return -1
}

func TestImportsRunOneWay(t *testing.T) {
	root, checked := os.DirFS("../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name() == "testdata" || entry.Name()[0] == '.') {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			return err
		}
		layer := layerOf(path.Dir(name))
		if checked++; layer < 0 {
			t.Errorf("%s is outside the five folders", name)
		}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			if ours, ok := strings.CutPrefix(imported, module); ok && layerOf(ours) > layer {
				t.Errorf("%s imports %s, which comes after it", name, ours)
			}
			if path.Dir(name) == "wire" && (imported == "net" || strings.HasPrefix(imported, module+"reactor")) {
				t.Errorf("%s imports %s, but package wire opens no socket", name, imported)
			}
			if strings.HasPrefix(name, "reactor/") && strings.Contains(imported, "franz-go") {
				t.Errorf("%s imports %s, but the reactor knows no Kafka", name, imported)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}
