package schema

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

var update = flag.Bool("update", false, "write table.txt anew from kmsg")

const preamble = `Code generated from kmsg by "go test -run Table -update". DO NOT EDIT.
A paragraph is an API with its versions, in the order of their keys. A field is
	Name:type@versions#tag=Kind
with kmsg's name. [] is an array, * a structure that may be null, and braces hold a
structure's fields. int8 also stands for a boolean, and int64 for a float. A field
without versions is in all those of its structure.`

func TestTableMatchesKmsg(t *testing.T) {
	generated := preamble
	for key := range wire.MaxAPIKey + 1 {
		generated += fmt.Sprintf("\n\n%v@0-%d", key, key.MaxVersion())
		generated += "\nRequest: " + describe(t, key, kmsg.RequestForKey(int16(key)))
		generated += "\nResponse: " + describe(t, key, kmsg.ResponseForKey(int16(key)))
	}
	generated += "\n"
	switch {
	case t.Failed():
	case *update:
		if err := os.WriteFile("table.txt", []byte(generated), 0o644); err != nil {
			t.Fatal(err)
		}
	case generated != table:
		t.Error("kmsg has changed: run this test with -update, and read the difference in table.txt")
	}
}

// message is a kmsg request or response.
type message interface {
	wire.Message
	SetVersion(int16)
	IsFlexible() bool
	AppendTo([]byte) []byte
}

// A prober learns a message's layout, which kmsg's types do not tell, by changing
// one field at a time and watching the encoding.
type prober struct {
	t       *testing.T
	message message
}

func describe(t *testing.T, key wire.APIKey, message message) string {
	var versions []int16
	for version := range key.MaxVersion() + 1 {
		versions = append(versions, version)
	}
	return prober{t, message}.structure(reflect.ValueOf(message).Elem(), versions, "\n\t")
}

// structure describes a part of the message. Each inner structure starts a line.
func (p prober) structure(value reflect.Value, versions []int16, newline string) string {
	text, separator := "{", " "
	for field := range fieldsOf(value) {
		inner := value.FieldByIndex(field.Index)
		original := reflect.ValueOf(inner.Interface())
		present, tag := p.probe(value, inner, versions)
		if len(present) == 0 { // kmsg shares a structure between versions that differ
			inner.Set(original)
			continue
		}
		form := formOf(field.Type)
		word := field.Name + ":" + form + versionsText(present, versions, tag)
		if strings.Trim(form, "[]*") == "" {
			text += newline + word + " " + p.structure(innermost(inner), present, newline+"\t")
			separator = newline
		} else {
			mark, decided := markOf(value.Type(), field)
			if !decided {
				p.t.Errorf("%s.%s needs a decision: add it to marks or to unmarked", value.Type().Name(), field.Name)
			}
			text += separator + strings.TrimSuffix(word+"="+mark, "=")
			separator = " "
		}
		inner.Set(original)
	}
	return text + " }"
}

// probe changes a field, and returns the versions that have it, and its tag or -1.
func (p prober) probe(owner, field reflect.Value, versions []int16) (present []int16, tag int) {
	// An unknown tag shows where the owner's count of tags is.
	const landmark = "\x01\x7f\x08landmark"
	if tags := tagsOf(owner); tags != nil {
		original := *tags
		defer func() { *tags = original }()
		*tags = kmsg.Tags{}
		tags.Set(0x7f, []byte("landmark"))
	}
	before := p.encodings(versions)
	change(field)
	tag = -1
	for i, after := range p.encodings(versions) {
		if bytes.Equal(before[i], after) {
			continue
		}
		present = append(present, versions[i])
		if count := bytes.Index(before[i], []byte(landmark)); count >= 0 && bytes.HasPrefix(after, append(before[i][:count], 2)) {
			tag = int(after[count+1])
		}
	}
	if len(present) > 0 && int(present[len(present)-1]-present[0]) != len(present)-1 {
		p.t.Fatalf("a field of %v is in versions %v, which the table cannot say", owner.Type(), present)
	}
	return present, tag
}

func (p prober) encodings(versions []int16) (encodings [][]byte) {
	for _, version := range versions {
		p.message.SetVersion(version)
		encodings = append(encodings, p.message.AppendTo(nil))
	}
	return encodings
}

func versionsText(present, possible []int16, tag int) string {
	oldest, newest := present[0], present[len(present)-1]
	switch {
	case tag >= 0: // kmsg takes a tag in every flexible version
		return fmt.Sprintf("#%d", tag)
	case slices.Equal(present, possible):
		return ""
	case newest == possible[len(possible)-1]:
		return fmt.Sprintf("@%d+", oldest)
	}
	return fmt.Sprintf("@%d-%d", oldest, newest)
}

// change gives a value another encoding, without altering what it points to.
func change(value reflect.Value) {
	switch {
	case value.Kind() == reflect.Struct:
		for field := range fieldsOf(value) {
			change(value.FieldByIndex(field.Index))
		}
	case value.Kind() == reflect.Slice:
		value.Set(reflect.Append(value, defaultOf(value.Type().Elem()).Elem()))
	case value.Kind() == reflect.Pointer && value.IsNil():
		value.Set(defaultOf(value.Type().Elem()))
		if value.Elem().Kind() == reflect.String {
			change(value.Elem())
		}
	case value.Kind() == reflect.Pointer:
		value.SetZero()
	case value.Kind() == reflect.Array:
		change(value.Index(0))
	case value.Kind() == reflect.String:
		value.SetString(value.String() + "x")
	case value.Kind() == reflect.Bool:
		value.SetBool(!value.Bool())
	case value.CanInt():
		value.SetInt(value.Int() + 1)
	case value.CanUint():
		value.SetUint(value.Uint() + 1)
	default:
		value.SetFloat(value.Float() + 1)
	}
}

// defaultOf returns a pointer to a new value, with kmsg's defaults.
func defaultOf(of reflect.Type) reflect.Value {
	pointer := reflect.New(of)
	if structure, ok := pointer.Interface().(interface{ Default() }); ok {
		structure.Default()
	}
	return pointer
}

func innermost(value reflect.Value) reflect.Value {
	if value.Kind() == reflect.Slice {
		return value.Index(0)
	}
	return reflect.Indirect(value)
}

// fieldsOf yields the fields that are Kafka's, and not kmsg's own.
func fieldsOf(structure reflect.Value) func(yield func(reflect.StructField) bool) {
	return func(yield func(reflect.StructField) bool) {
		for field := range structure.Type().Fields() {
			own := field.Name == "UnknownTags" || field.Name == "Version" && field.Index[0] == 0
			if !own && !yield(field) {
				return
			}
		}
	}
}

// tagsOf returns nil for a structure that has no flexible version.
func tagsOf(structure reflect.Value) *kmsg.Tags {
	if tags := structure.FieldByName("UnknownTags"); tags.IsValid() {
		return tags.Addr().Interface().(*kmsg.Tags)
	}
	return nil
}

// formOf returns a type in the table's notation.
func formOf(of reflect.Type) string {
	switch of.Kind() {
	case reflect.Struct:
		return ""
	case reflect.Pointer:
		if of.Elem().Kind() == reflect.Struct {
			return "*"
		}
		return formOf(of.Elem())
	case reflect.Slice:
		if of.Elem().Kind() == reflect.Uint8 {
			return "bytes"
		}
		return "[]" + formOf(of.Elem())
	case reflect.Array:
		return "uuid"
	case reflect.Bool:
		return "int8"
	case reflect.Float64:
		return "int64"
	default:
		return of.Kind().String()
	}
}
