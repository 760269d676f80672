// Package policyfile reads the YAML file of ACLs and quotas. Every mistake is named by its line.
package policyfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire/client"
)

// maxFileBytes holds about 50,000 rules.
const maxFileBytes = 4 << 20

var (
	rateKeys      = []string{"producer_byte_rate", "consumer_byte_rate", "request_rate"}
	principalKeys = []string{"allow", "deny", "quotas", "client_quotas", "upstream_credentials_file"}
)

// Logins reads a principal's credentials file.
type Logins func(path string) (*client.Credentials, error)

// Read returns the file's content, for Parse.
func Read(path string) ([]byte, error) { return inputfile.Read(path, maxFileBytes) }

// Parse reads what the file at path holds. Other paths in it start from its directory.
func Parse(path string, content []byte, logins Logins) (document policy.Document, err error) {
	root, err := decode(inputfile.Text(content))
	if err != nil {
		return document, fmt.Errorf("%s %w", path, err)
	}
	r := &reader{path: path}
	document.Source = path
	r.fields(root, []string{"principals", "client_quotas"}, func(name string, value *yaml.Node) {
		if name == "client_quotas" {
			document.ClientQuotas = r.clientQuotas(value)
			return
		}
		document.Principals = map[string]policy.Principal{}
		r.entries(value, `principals such as "User:alice"`, func(name string, key, value *yaml.Node) {
			if err := CheckPrincipal(name); err != nil {
				r.fail(key, "%w", err)
			}
			document.Principals[name] = r.principal(value, logins)
		})
		if isEmpty(value) {
			r.fail(value, "principals is empty, as in a file that was cut short; write principals: {} to deny everybody")
		}
	})
	if document.Principals == nil {
		r.fail(root, "the key principals is missing")
	}
	return document, r.err
}

func (r *reader) principal(node *yaml.Node, logins Logins) (principal policy.Principal) {
	r.fields(node, principalKeys, func(name string, value *yaml.Node) {
		switch name {
		case "quotas":
			principal.Quotas = r.quotas(value, append(slices.Clip(rateKeys), "connections"))
		case "client_quotas":
			principal.ClientQuotas = r.clientQuotas(value)
		case "upstream_credentials_file":
			path := r.text(value, "a path")
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(r.path), path)
			}
			var err error
			if principal.Upstream, err = logins(path); err != nil {
				r.fail(value, "%s: %w", name, err)
			}
		default:
			r.items(value, func(item *yaml.Node) { principal.Rules = append(principal.Rules, r.rule(item, name == "deny")) })
		}
	})
	return principal
}

func (r *reader) rule(node *yaml.Node, deny bool) policy.Rule {
	var typeKey string
	var pattern, operations *yaml.Node
	r.fields(node, append(typeKeys(), "operations"), func(name string, value *yaml.Node) {
		switch {
		case name == "operations":
			operations = value
		case pattern != nil:
			r.fail(value, "a rule names one resource, and this has %s and %s; start another with a dash", typeKey, name)
		default:
			typeKey, pattern = name, value
		}
	})
	rule := policy.Rule{Deny: deny, Line: node.Line}
	if pattern != nil && operations != nil {
		r.items(operations, func(item *yaml.Node) {
			operation, kind, err := ParseAct(r.text(item, "an operation"), typeKey)
			if err != nil {
				r.fail(item, "%w", err)
			}
			rule.Type, rule.Operations = kind, append(rule.Operations, operation)
		})
	}
	if len(rule.Operations) == 0 {
		r.fail(node, "a rule needs a resource and operations, as in {topic: orders, operations: [Read]}")
		return rule
	}
	var err error
	if rule.Name, rule.Prefix, err = parsePattern(rule.Type, r.text(pattern, "one name, or a prefix and *")); err != nil {
		r.fail(pattern, "%w", err)
	}
	return rule
}

func (r *reader) clientQuotas(node *yaml.Node) map[string]policy.Quotas {
	quotas := map[string]policy.Quotas{}
	r.entries(node, "client ids", func(id string, key, value *yaml.Node) {
		if id != "*" && strings.HasSuffix(id, "*") {
			r.fail(key, `%.100q: a client id cannot be a prefix; only "*" stands for several`, id)
		}
		quotas[id] = r.quotas(value, rateKeys)
	})
	return quotas
}

func (r *reader) quotas(node *yaml.Node, keys []string) (quotas policy.Quotas) {
	r.fields(node, keys, func(name string, value *yaml.Node) {
		text, limit := r.text(value, "a number"), 0
		var err error
		if strings.HasSuffix(name, "_byte_rate") {
			err = settings.SizeFlag{Bytes: &limit}.Set(strings.TrimSuffix(text, "/s"))
		} else if limit, err = strconv.Atoi(text); err != nil {
			err = errors.New("want a whole number")
		}
		if err == nil && limit <= 0 {
			err = errors.New("want more than 0; leave the key out for no limit")
		}
		if err != nil {
			r.fail(value, "%s: %.100q: %w", name, text, err)
		}
		*map[string]*int64{
			"producer_byte_rate": &quotas.ProducerByteRate, "consumer_byte_rate": &quotas.ConsumerByteRate,
			"request_rate": &quotas.RequestRate, "connections": &quotas.Connections,
		}[name] = int64(limit)
	})
	return quotas
}
