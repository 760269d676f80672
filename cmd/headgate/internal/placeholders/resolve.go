// Package placeholders resolves the placeholders of Kafka's own config providers:
//
//	config.providers=env
//	config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
//	log.dirs=${env:BASE}/log
//
// Kafka leaves a placeholder that it cannot resolve in the value. Here that is an
// error. No error holds a resolved value, which may be a secret.
package placeholders

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/propertiesfile"
)

const (
	providersKey = "config.providers"
	classPrefix  = "org.apache.kafka.common.config.provider."

	// maxValueBytes bounds a file of the directory provider.
	maxValueBytes = 1 << 20
)

var (
	pattern = regexp.MustCompile(`\$\{[^}]*\}`)
	// usualNames are what people call Kafka's providers.
	usualNames = []string{"env", "file", "dir", "directory"}
)

// IsProviderKey reports whether a key declares or sets up a provider.
func IsProviderKey(key string) bool {
	return key == providersKey || strings.HasPrefix(key, providersKey+".")
}

// Contains reports whether text holds anything in the form of a placeholder.
func Contains(text string) bool { return pattern.MatchString(text) }

// Providers resolves placeholders.
type Providers struct {
	Settings    map[string]string // at least those for which IsProviderKey holds
	Environment []string          // NAME=value
}

// Resolve replaces each placeholder in text. What it puts in is not searched again.
func (p Providers) Resolve(text string) (string, error) {
	return p.replace(text, func(string) bool { return true })
}

// ResolveSecret is Resolve for a password, which may hold "${" by chance. Only what
// names a declared provider, or has a provider's usual name, is a placeholder.
func (p Providers) ResolveSecret(text string) (string, error) {
	return p.replace(text, func(inside string) bool {
		name, _, named := strings.Cut(inside, ":")
		return named && (p.declares(name) || slices.Contains(usualNames, name))
	})
}

func (p Providers) replace(text string, isPlaceholder func(inside string) bool) (string, error) {
	var failure error
	resolved := pattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		inside := placeholder[len("${") : len(placeholder)-len("}")]
		if failure != nil || !isPlaceholder(inside) {
			return placeholder
		}
		value, err := p.lookUp(inside)
		if err != nil {
			failure = fmt.Errorf("cannot resolve %q: %w", placeholder, err)
		}
		return value
	})
	return strings.TrimSpace(resolved), failure
}

func (p Providers) declares(name string) bool {
	return slices.Contains(splitList(p.Settings[providersKey]), name)
}

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			items = append(items, trimmed)
		}
	}
	return items
}

// lookUp takes PROVIDER:KEY or PROVIDER:PATH:KEY.
func (p Providers) lookUp(inside string) (string, error) {
	name, rest, named := strings.Cut(inside, ":")
	if !named {
		return "", fmt.Errorf("it names no provider; for a variable, declare one in %s and write ${env:NAME}", providersKey)
	}
	if !p.declares(name) {
		return "", fmt.Errorf("%s does not list %q", providersKey, name)
	}
	classKey := providersKey + "." + name + ".class"
	switch p.Settings[classKey] {
	case classPrefix + "EnvVarConfigProvider":
		return p.variable(name, rest)
	case classPrefix + "FileConfigProvider":
		return p.fromPath(name, rest, entryOfFile)
	case classPrefix + "DirectoryConfigProvider":
		return p.fromPath(name, rest, fileOfDirectory)
	default:
		return "", fmt.Errorf("%s must be %sEnvVarConfigProvider, or its FileConfigProvider or DirectoryConfigProvider", classKey, classPrefix)
	}
}

// parameter returns the one parameter that a provider takes. Any other is refused,
// because a mistyped allowlist would allow everything.
func (p Providers) parameter(provider, name string) (value string, given bool, err error) {
	prefix := providersKey + "." + provider + ".param."
	for key := range p.Settings {
		if strings.HasPrefix(key, prefix) && key != prefix+name {
			return "", false, fmt.Errorf("%s is no parameter of this provider, which takes only %s", key, name)
		}
	}
	value, given = p.Settings[prefix+name]
	return value, given, nil
}

func (p Providers) variable(provider, name string) (string, error) {
	allowlist, limited, err := p.parameter(provider, "allowlist.pattern")
	if err != nil {
		return "", err
	}
	if limited {
		allowed, err := regexp.MatchString("^(?:"+allowlist+")$", name)
		if err != nil {
			return "", fmt.Errorf("allowlist.pattern: %w", err)
		}
		if !allowed {
			return "", errors.New("the variable does not match the provider's allowlist.pattern")
		}
	}
	for _, variable := range p.Environment {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, nil
		}
	}
	return "", errors.New("the variable is not set")
}

func (p Providers) fromPath(provider, rest string, read func(path, key string) (string, error)) (string, error) {
	path, key, found := strings.Cut(rest, ":")
	if !found {
		return "", fmt.Errorf("want ${%s:PATH:KEY}", provider)
	}
	allowed, _, err := p.parameter(provider, "allowed.paths")
	if err != nil {
		return "", err
	}
	if roots := splitList(allowed); len(roots) > 0 {
		if path, err = confine(path, roots); err != nil {
			return "", err
		}
	}
	return read(path, key)
}

// confine returns path with its links resolved, if that lies within one of the roots.
func confine(path string, roots []string) (string, error) {
	target, err := filepath.Abs(path)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil {
		return "", err
	}
	for _, root := range roots {
		if !filepath.IsAbs(root) {
			return "", fmt.Errorf("allowed.paths: %s is not an absolute path", root)
		}
		root, err := filepath.EvalSymlinks(root)
		if err != nil {
			return "", fmt.Errorf("allowed.paths: %w", err)
		}
		if relative, err := filepath.Rel(root, target); err == nil && filepath.IsLocal(relative) {
			return target, nil
		}
	}
	return "", errors.New("the path is outside the provider's allowed.paths")
}

func entryOfFile(path, key string) (string, error) {
	entries, err := propertiesfile.Read(path)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if entry.Key == key {
			return entry.Value, nil
		}
	}
	return "", errors.New("the file has no such key")
}

func fileOfDirectory(directory, name string) (string, error) {
	if name != filepath.Base(name) {
		return "", errors.New("the key must be the name of a file in that directory itself")
	}
	content, err := inputfile.Read(filepath.Join(directory, name), maxValueBytes)
	if err != nil {
		return "", err
	}
	text := strings.TrimRight(inputfile.Text(content), "\r\n")
	return text, inputfile.CheckText(text)
}
