package topicconfig

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Values are the configs of one topic. Both maps are borrowed and only read.
// The methods take the name of a key in the table.
type Values struct {
	Overrides map[string]string // the topic's own
	Defaults  map[string]string // the server's, by topic config name
}

// Layer is one place that gives a key a value.
type Layer struct {
	Name   string // the key's name in that place
	Value  string
	Source kmsg.ConfigSource
}

// Layers lists the places that give the key a value, the winning one first.
func (v Values) Layers(key *Key) []Layer {
	var layers []Layer
	if value, ok := v.Overrides[key.Name]; ok {
		layers = append(layers, Layer{key.Name, value, kmsg.ConfigSourceDynamicTopicConfig})
	}
	if value, ok := v.Defaults[key.Name]; ok {
		layers = append(layers, Layer{key.Server, value, kmsg.ConfigSourceStaticBrokerConfig})
	}
	return append(layers, Layer{key.Server, key.Default, kmsg.ConfigSourceDefaultConfig})
}

// Text returns the value in force.
func (v Values) Text(name string) string { return v.Layers(Find(name))[0].Value }

// Integer returns the value in force of an int or long key.
func (v Values) Integer(name string) int64 { return toInteger(v.Text(name)) }

func toInteger(normalized string) int64 {
	number, _ := strconv.ParseInt(normalized, 10, 64)
	return number
}

func toDouble(normalized string) float64 {
	number, _ := strconv.ParseFloat(normalized, 64)
	return number
}
