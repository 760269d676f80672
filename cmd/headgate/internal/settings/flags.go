package settings

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/spelling"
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
		s.addFlag(assignment{Key: strings.TrimSpace(key), Value: text, Source: FromFlag, Origin: "--set"})
		return nil
	}), "set", "")

	for _, row := range defaults().table() {
		for _, key := range row.keys() {
			flag := flags.VarPF(flagValue(func(text string) error {
				s.addFlag(assignment{Key: key, Value: text, Source: FromFlag, Origin: "--" + flagName(key)})
				return nil
			}), flagName(key), "", row.help)
			if row.value.kind == switchKind {
				flag.NoOptDefVal = "true"
			}
		}
	}
}

// addFlag adds a repeated flag's items to its list, so that a second --deny-apis does
// not drop the first. For the listeners the last flag counts, as for any single value:
// scripts replace them that way, and a sum would open ports that nobody meant to.
func (s *Sources) addFlag(a assignment) {
	earlier := slices.IndexFunc(s.flags, func(other assignment) bool { return other.Key == a.Key })
	if earlier < 0 {
		s.flags = append(s.flags, a)
		return
	}
	for _, row := range defaults().table() {
		matches := a.Key == row.key || row.perListener && strings.HasSuffix(a.Key, "."+row.key)
		if matches && row.value.kind == "list" && !strings.HasSuffix(row.key, "listeners") && a.Value != "" {
			a.Value = s.flags[earlier].Value + cmp.Or(row.value.separator, ",") + a.Value
		}
	}
	s.flags = append(slices.Delete(s.flags, earlier, earlier+1), a)
}

// SuggestFlag returns the flag that a mistyped one, without its dashes, is close to.
func SuggestFlag(name string) (string, bool) {
	key, ok := spelling.Nearest(name, append(allKeys(defaults().table()), "config"))
	return "--" + flagName(key), ok
}
