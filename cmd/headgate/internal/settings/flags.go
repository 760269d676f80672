package settings

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"
)

// flagValue adapts a function to pflag. Values are checked later, in one place for
// all sources.
type flagValue func(string) error

func (f flagValue) Set(text string) error { return f(text) }
func (flagValue) String() string          { return "" }
func (flagValue) Type() string            { return "value" }

// RegisterFlags adds --config, --set and a flag for each setting to flags. Parsing
// them fills s.
func (s *Sources) RegisterFlags(flags *pflag.FlagSet) {
	flags.Var(flagValue(func(path string) error {
		if path == "" || s.File != "" {
			return errors.New("want the path of one file")
		}
		s.File = path
		return nil
	}), "config", "")
	flags.Var(flagValue(func(text string) error {
		key, text, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want KEY=VALUE")
		}
		s.flags = append(s.flags, assignment{Key: strings.TrimSpace(key), Value: text, Source: FromFlag, Origin: "--set"})
		return nil
	}), "set", "")

	for _, row := range defaults().table() {
		for _, key := range row.keys() {
			flag := flags.VarPF(flagValue(func(text string) error {
				s.flags = append(s.flags, assignment{Key: key, Value: text, Source: FromFlag, Origin: "--" + flagName(key)})
				return nil
			}), flagName(key), "", row.help)
			if row.value.kind == switchKind {
				flag.NoOptDefVal = "true"
			}
		}
	}
}

// SuggestFlag returns the flag that a mistyped one, without its dashes, is close to.
func SuggestFlag(name string) (string, bool) {
	key, ok := nearestKey(name, append(allKeys(defaults().table()), "config"))
	return "--" + flagName(key), ok
}
