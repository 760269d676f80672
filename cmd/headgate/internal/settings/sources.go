package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/placeholders"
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

	// written is the value as it was given, if that has placeholders. It is shown
	// in place of Value, which may be a secret.
	written    string
	unresolved error // matters only if the value is used
}

// shown returns the assignment's value for a message.
func (a assignment) shown() string { return cmp.Or(a.written, a.Value) }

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
	for _, variable := range withoutLinks(s.Environment) {
		name, text, _ := strings.Cut(variable, "=")
		if name == configVariable && s.File == "" {
			path = text
			if path == "" {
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
	assignments = append(assignments, s.flags...)
	slices.SortStableFunc(assignments, func(a, b assignment) int { return cmp.Compare(a.Source, b.Source) })
	s.resolvePlaceholders(assignments)
	return assignments, emptyFile, nil
}

// resolvePlaceholders takes the assignments weakest first. Those of the control plane
// never pass here, so its clients cannot read variables or files.
func (s Sources) resolvePlaceholders(assignments []assignment) {
	providers := placeholders.Providers{Settings: map[string]string{}, Environment: s.Environment}
	for _, a := range assignments {
		providers.Settings[a.Key] = strings.TrimSpace(a.Value)
	}
	for i, a := range assignments {
		if !placeholders.Contains(a.Value) {
			continue
		}
		resolve := providers.Resolve
		if strings.HasSuffix(a.Key, ".password") {
			resolve = providers.ResolveSecret
		}
		if resolved, err := resolve(a.Value); err != nil {
			assignments[i].unresolved = err
		} else if resolved != strings.TrimSpace(a.Value) {
			assignments[i].Value, assignments[i].written = resolved, a.Value
		}
	}
}

func flagName(key string) string { return strings.ReplaceAll(key, ".", "-") }
