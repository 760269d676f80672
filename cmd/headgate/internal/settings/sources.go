package settings

import (
	"fmt"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/propertiesfile"
)

// Source is where a value came from. A later source wins over an earlier one.
type Source int

// The sources, weakest first.
const (
	FromDefault Source = iota
	FromFile
	FromVariable
	FromFlag
	FromControlPlane
)

const (
	variablePrefix = "HEADGATE_"
	configVariable = variablePrefix + "CONFIG"
)

// assignment gives one key a value.
type assignment struct {
	Key, Value string
	Source     Source
	Origin     string // for messages: the file's path, the variable or the flag
}

// refuse explains why the assignment is invalid. It leaves out the value, which
// may be a secret under a key that is not ours.
func (a assignment) refuse(format string, arguments ...any) error {
	return fmt.Errorf("%s (from %s): %w", a.Key, a.Origin, fmt.Errorf(format, arguments...))
}

// Sources are the places that settings are read from, at the start and on a reload.
type Sources struct {
	File        string // overrides HEADGATE_CONFIG
	Environment []string
	flags       []assignment
}

// Load reads the sources and checks what they say.
func (s Sources) Load() (*Config, error) {
	assignments, emptyFile, err := s.read()
	if err != nil {
		return nil, err
	}
	config, err := resolve(s, assignments)
	if err != nil {
		return nil, err
	}
	if emptyFile != "" {
		// The file may be a proxy's, whose template failed or whose disk was full.
		if !config.Proxying() && !config.isGiven("data.dir") {
			return nil, fmt.Errorf("%s holds no setting; to serve the embedded log with the defaults, name data.dir or drop the file", emptyFile)
		}
		config.Warnings = append(config.Warnings, emptyFile+" holds no setting")
	}
	return config, nil
}

// read also returns the file's path if that holds no setting.
func (s Sources) read() (assignments []assignment, emptyFile string, err error) {
	path := s.File
	for _, variable := range s.Environment {
		name, text, _ := strings.Cut(variable, "=")
		if name == configVariable && s.File == "" {
			if path = text; path == "" {
				return nil, "", fmt.Errorf("%s is empty: name a file, or unset it", configVariable)
			}
		}
		if rest, ours := strings.CutPrefix(name, variablePrefix); ours && name != configVariable {
			key := strings.ToLower(strings.ReplaceAll(rest, "_", "."))
			assignments = append(assignments, assignment{Key: key, Value: text, Source: FromVariable, Origin: name})
		}
	}
	if path != "" {
		entries, err := propertiesfile.Read(path)
		if err != nil {
			return nil, "", fmt.Errorf("reading the settings: %w", err)
		}
		if len(entries) == 0 {
			emptyFile = path
		}
		for _, entry := range entries {
			assignments = append(assignments, assignment{Key: entry.Key, Value: entry.Value, Source: FromFile, Origin: path})
		}
	}
	return append(assignments, s.flags...), emptyFile, nil
}

func flagName(key string) string { return strings.ReplaceAll(key, ".", "-") }
