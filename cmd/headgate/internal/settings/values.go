package settings

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// value ties a setting to the field that holds it. What text returns, set accepts.
type value struct {
	kind string // names the form in help texts
	set  func(string) error
	text func() string
	// separator stands between a list's items, if not a comma.
	separator string
	// adjust, if set, returns the nearest value that Headgate can use.
	adjust func(int64) int64
}

// secretKind is the kind of a value that is never shown.
const secretKind = "secret"

// within lets a setting take the whole numbers from kafkaLeast up, as Kafka's does,
// although Headgate can use only those from least to most.
func (v value) within(kafkaLeast, least, most int64) value {
	v.adjust = func(n int64) int64 {
		if n < kafkaLeast {
			return n
		}
		return min(max(n, least), most)
	}
	return v
}

func (v value) nearest(text string) string {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || v.adjust == nil || v.adjust(n) == n {
		return text
	}
	return formatInteger(v.adjust(n))
}

func bind[T any](field *T, kind string, parse func(string) (T, error), format func(T) string) value {
	return value{
		kind: kind,
		text: func() string { return format(*field) },
		set: func(text string) error {
			parsed, err := parse(text)
			if err == nil {
				*field = parsed
			}
			return err
		},
	}
}

type integer interface{ ~int | ~int32 | ~int64 }

func formatInteger[T integer](n T) string { return strconv.FormatInt(int64(n), 10) }

func identity(text string) string { return text }

func parseInteger[T integer](text string, least, most T) (T, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < int64(least) || n > int64(most) {
		return 0, fmt.Errorf("want a whole number from %d to %d", least, most)
	}
	return T(n), nil
}

func number[T integer](field *T, least, most T) value {
	return bind(field, "number", func(text string) (T, error) { return parseInteger(text, least, most) }, formatInteger)
}

// limit is a positive number, held as 0 when there is none. Kafka writes "none"
// as the largest int32.
func limit(field *int) value {
	return bind(field, "number", parseLimit, formatLimit)
}

func parseLimit(text string) (int, error) {
	if strings.EqualFold(text, "unlimited") || text == strconv.Itoa(math.MaxInt32) {
		return 0, nil
	}
	n, err := parseInteger(text, 1, math.MaxInt32)
	if err != nil {
		return 0, fmt.Errorf("%w, or unlimited", err)
	}
	return n, nil
}

func formatLimit(n int) string {
	if n <= 0 || n == math.MaxInt32 {
		return "unlimited"
	}
	return strconv.Itoa(n)
}

const switchKind = "boolean"

func onOff(field *bool) value {
	return bind(field, switchKind, func(text string) (bool, error) {
		on, err := strconv.ParseBool(strings.ToLower(text))
		if err != nil {
			return false, errors.New("want true or false")
		}
		return on, nil
	}, strconv.FormatBool)
}

func plainText(field *string, kind string) value {
	return bind(field, kind, func(text string) (string, error) { return text, nil }, identity)
}

func parseChoice(text string, choices []string) (string, error) {
	for _, choice := range choices {
		if strings.EqualFold(text, choice) {
			return choice, nil
		}
	}
	return "", fmt.Errorf("want one of %s", strings.Join(choices, ", "))
}

func choice(field *string, choices ...string) value {
	return bind(field, strings.Join(choices, "|"), func(text string) (string, error) { return parseChoice(text, choices) }, identity)
}

// names is a set of any names, of which the known ones get their usual spelling.
// Kafka looks at such a list only if a listener uses it, and so does keepSupported.
func names(field *[]string, known []string) value {
	return bind(field, "list", func(text string) ([]string, error) {
		listed, err := parseList(text, ",", func(item string) (string, error) {
			name, _ := parseChoice(item, known)
			return cmp.Or(name, item), nil
		})
		slices.Sort(listed)
		return slices.Compact(listed), err
	}, func(listed []string) string { return strings.Join(listed, ",") })
}

func parseList[T any](text, separator string, parse func(string) (T, error)) ([]T, error) {
	var items []T
	for item := range strings.SplitSeq(text, separator) {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		parsed, err := parse(item)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", item, err)
		}
		items = append(items, parsed)
	}
	return items, nil
}

func list[T any](field *[]T, separator string, parse func(string) (T, error), format func(T) string) value {
	v := bind(field, "list", func(text string) ([]T, error) { return parseList(text, separator, parse) }, func(items []T) string {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = format(item)
		}
		return strings.Join(texts, separator)
	})
	v.separator = separator
	return v
}

// pairs is a comma list of KEY, separator, VALUE. It splits at the last separator,
// as Kafka does, so that a key may be a bare IPv6 address.
func pairs[K comparable, V any](field *map[K]V, separator, form string, parse func(key, value string) (K, V, error)) value {
	return bind(field, "list", func(text string) (map[K]V, error) {
		parsed := map[K]V{}
		_, err := parseList(text, ",", func(item string) (K, error) {
			var key K
			at := strings.LastIndex(item, separator)
			if at <= 0 {
				return key, fmt.Errorf("want %s", form)
			}
			key, v, err := parse(strings.TrimSpace(item[:at]), strings.TrimSpace(item[at+1:]))
			if _, repeated := parsed[key]; err == nil && repeated {
				err = fmt.Errorf("%v is given twice", key)
			}
			parsed[key] = v
			return key, err
		})
		return parsed, err
	}, func(parsed map[K]V) string {
		var texts []string
		for key, v := range parsed {
			texts = append(texts, fmt.Sprint(key)+separator+fmt.Sprint(v))
		}
		slices.Sort(texts)
		return strings.Join(texts, ",")
	})
}

// parseAddressOverride resolves a host name once, when the setting is read.
func parseAddressOverride(host, count string) (netip.Addr, int, error) {
	n, err := parseInteger(count, 0, math.MaxInt32)
	if err != nil {
		return netip.Addr{}, 0, err
	}
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return address.Unmap(), n, nil
	}
	if !hostPattern.MatchString(host) {
		return netip.Addr{}, 0, errors.New("want one IP address or host name, not a range")
	}
	resolved, err := net.ResolveIPAddr("ip", host)
	if err != nil {
		return netip.Addr{}, 0, err
	}
	address, _ := netip.AddrFromSlice(resolved.IP)
	return address.Unmap(), n, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, errors.New("want an IP address or a range such as 10.0.0.0/8")
	}
	if network = network.Masked(); network.Addr().Is4In6() { // Peers are known by their plain IPv4 addresses.
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
	}
	return network, nil
}

// parsePrincipal takes any type of principal, as Kafka does, although all of Headgate's are users.
func parsePrincipal(text string) (string, error) {
	if !strings.Contains(text, ":") {
		return "", errors.New("want User:NAME, with semicolons between users")
	}
	return text, nil
}

func parseHTTPAddress(text string) (string, error) {
	if strings.EqualFold(text, Off) {
		return Off, nil
	}
	if _, _, err := parseHostPort(text); err != nil {
		return "", fmt.Errorf("%w, or off", err)
	}
	return text, nil
}
