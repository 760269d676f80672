package settings

import (
	"fmt"
	"strings"
)

const helpWidth = 100

func (s setting) describeDefault() string {
	switch text := s.value.text(); {
	case s.defaultText != "":
		return s.defaultText
	case text == "":
		return "none"
	default:
		return text
	}
}

// groups splits the table of defaults where the group changes.
func groups() [][]setting {
	var groups [][]setting
	for _, row := range defaults().table() {
		if len(groups) == 0 || groups[len(groups)-1][0].group != row.group {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row)
	}
	return groups
}

func (b backend) describe() string {
	return [...]string{"both back ends", "the embedded back end", "the proxy"}[b]
}

// SourcesHelp describes --config and --set, and how settings are written.
const SourcesHelp = `Each setting is a flag (--num-network-threads), a variable (HEADGATE_NUM_NETWORK_THREADS) and a key
in the file (num.network.threads). Flags win over variables, and variables over the file.
Sizes are bytes or take a unit (64MiB). Durations take a unit (30s), unless the name gives one.

  --config path
        A .properties file; Kafka's server.properties will do. Also HEADGATE_CONFIG.
  --set KEY=VALUE
        Any setting by its key. Those marked "per listener" also take the prefix listener.name.NAME.
`

// Help lists every flag, in groups.
func Help() string {
	var help strings.Builder
	help.WriteString(SourcesHelp)
	for _, rows := range groups() {
		fmt.Fprintf(&help, "\n%s (%s):\n", rows[0].group, rows[0].backend.describe())
		for _, row := range rows {
			notes := []string{"default " + row.describeDefault()}
			if row.perListener {
				notes = append(notes, "per listener")
			}
			if row.change != byRestart {
				notes = append(notes, "changes while running")
			}
			for _, alias := range row.aliases {
				notes = append(notes, "also --"+flagName(alias.key))
			}
			form := " " + row.value.kind
			if row.value.kind == switchKind {
				form = "[=false]"
			}
			fmt.Fprintf(&help, "  --%s%s\n", flagName(row.key), form)
			help.WriteString(wrap(row.help+" ("+strings.Join(notes, "; ")+")", "        "))
		}
	}
	return help.String()
}

func wrap(text, indent string) string {
	var wrapped strings.Builder
	line := indent
	for word := range strings.FieldsSeq(text) {
		if line != indent && len(line)+len(word) > helpWidth {
			wrapped.WriteString(strings.TrimRight(line, " ") + "\n")
			line = indent
		}
		line += word + " "
	}
	return wrapped.String() + strings.TrimRight(line, " ") + "\n"
}
