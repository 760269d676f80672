//go:build interop

package broker

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// fields is a message as values by path, such as Topics[t].Partitions[0].ErrorCode.
// An item of a list is named by its key and not by its position, because Kafka
// sends many lists in the order of a hash table.
type fields map[string]string

const (
	absent = "absent"
	null   = "null"
)

func (f fields) get(path string) string {
	if value, ok := f[path]; ok {
		return value
	}
	return absent
}

// keyFields name an item of a list. The first that it has, and that is set, counts.
var keyFields = []string{
	"Topic", "TopicID", "Partition", "ResourceName", "Name", "Group", "MemberID", "Key", "ApiKey", "NodeID", "RelativeOffset",
	"TransactionalID", "FirstOffset", "ProducerID",
}

// flatten lists the fields of a message, with each id replaced by its alias. A
// nil message stands for a closed connection.
func flatten(message wire.Message, rename aliases) fields {
	if message == nil {
		return fields{"Connection": "closed"}
	}
	flat := make(fields)
	flat.add("", reflect.ValueOf(message), rename)
	return flat
}

func (f fields) add(path string, value reflect.Value, rename aliases) {
	switch {
	case value.Kind() == reflect.Pointer && value.Elem().Kind() == reflect.Struct:
		f.add(path, value.Elem(), rename)
	case value.Kind() == reflect.Struct:
		for field, inner := range value.Fields() {
			if field.Name != "UnknownTags" && field.Name != "Version" {
				f.add(strings.TrimPrefix(path+"."+field.Name, "."), inner, rename)
			}
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		for i := range value.Len() {
			item := path + "[" + keyOf(value.Index(i), rename) + "]"
			// Kafka repeats a topic in a Fetch response, to put its unknown partitions last.
			for f[item] != "" && value.Type().Elem() != reflect.TypeFor[kmsg.FetchResponseTopic]() {
				item += "'"
			}
			f[item] = "present"
			f.add(item, value.Index(i), rename)
		}
	case strings.HasPrefix(path, "TransactionStates[") && strings.HasSuffix(path, ".Partitions"): // a set
		f[path] = fmt.Sprint(slices.Sorted(slices.Values(value.Interface().([]int32))))
	case strings.HasSuffix(path, ".RecordBatches"), strings.HasSuffix(path, ".Records"):
		f.addBatches(path, value.Bytes())
	default:
		f[path] = format(value, rename)
	}
}

func keyOf(item reflect.Value, rename aliases) string {
	if resource, ok := item.Interface().(kmsg.ListConfigResourcesResponseConfigResource); ok {
		return fmt.Sprint(resource.Name, " of type ", resource.Type) // a broker and its logger have one name
	}
	for _, name := range keyFields {
		if field := item.FieldByName(name); field.IsValid() && (!field.IsZero() || field.CanInt()) {
			return strings.Trim(format(field, rename), `"`)
		}
	}
	return ""
}

func format(value reflect.Value, rename aliases) string {
	switch {
	case value.Kind() == reflect.Pointer && value.IsNil():
		return null
	case value.Kind() == reflect.Pointer:
		return format(value.Elem(), rename)
	case value.Kind() == reflect.String:
		return strconv.Quote(rename.of(value.String()))
	case value.Kind() == reflect.Array:
		id := value.Interface().([16]byte)
		return fmt.Sprintf("%x", rename.of(string(id[:])))
	case value.CanInt():
		return strconv.FormatInt(value.Int(), 10)
	default:
		return fmt.Sprint(value.Interface())
	}
}

// addBatches lists what a consumer can see of each batch. Compressed bytes are
// not compared, since two libraries may compress the same records differently.
func (f fields) addBatches(path string, data []byte) {
	for len(data) > 0 {
		batch, rest, err := wire.NextBatch(data)
		if err != nil {
			f[path+".Fragment"] = "present"
			return
		}
		at := fmt.Sprintf("%s[%d]", path, batch.BaseOffset())
		f[at] = fmt.Sprintf("count %d, last %d, epoch %d, %v, producer %d/%d/%d, append time %t, damage %v",
			batch.Count(), batch.LastOffset(), batch.LeaderEpoch(), batch.Codec(),
			batch.ProducerID(), batch.ProducerEpoch(), batch.BaseSequence(), batch.IsLogAppendTime(), batch.Verify())
		f.addRecords(at, batch)
		data = rest
	}
}

func (f fields) addRecords(at string, batch wire.Batch) {
	var content, times strings.Builder
	for record, err := range batch.Records() {
		fmt.Fprintf(&content, "%d %q %.20q/%d null %t %v;", record.Offset, record.Key, record.Value, len(record.Value), record.Value == nil, err)
		for key, value := range record.Headers.All() {
			fmt.Fprintf(&content, "%s=%s;", key, value)
		}
		fmt.Fprintf(&times, "%d ", record.Timestamp)
	}
	f[at+".Content"] = content.String()
	if batch.IsLogAppendTime() || batch.IsControl() { // a marker has the server's time
		f[at+".LogAppendTime"] = strconv.FormatInt(batch.MaxTimestamp(), 10)
	} else {
		f[at+".Times"] = fmt.Sprintf("%smax %d", &times, batch.MaxTimestamp())
	}
}

func describeRequest(request kmsg.Request) string {
	flat := flatten(request, nil)
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(flat)) {
		if value := flat[path]; value != "present" && strings.Trim(value, "0") != "" || value == "0" {
			fmt.Fprintf(&text, " %s=%.100s", path, value)
		}
	}
	return fmt.Sprintf("%v version %d:%.1500s", wire.APIKey(request.Key()), request.GetVersion(), &text)
}

// aliases pairs the random ids of topics and members on one server with those on
// the other. An id is paired once, when it is issued, so any later mix-up shows.
type aliases map[string]string

func (a aliases) of(id string) string {
	if alias, ok := a[id]; ok {
		return alias
	}
	return id
}

func (a aliases) reversed() aliases {
	back := make(aliases, len(a))
	for id, alias := range a {
		back[alias] = id
	}
	return back
}

func (a aliases) pair(theirs, ours string) {
	isSet := func(id string) bool { return strings.Trim(id, "\x00") != "" }
	if _, known := a[theirs]; !known && isSet(theirs) && isSet(ours) {
		a[theirs] = ours
	}
}

func (a aliases) learn(kafka, headgate kmsg.Response) {
	switch kafka := kafka.(type) {
	case *kmsg.JoinGroupResponse:
		a.pair(kafka.MemberID, headgate.(*kmsg.JoinGroupResponse).MemberID)
	case *kmsg.CreateTopicsResponse:
		for _, theirs := range kafka.Topics {
			for _, ours := range headgate.(*kmsg.CreateTopicsResponse).Topics {
				if theirs.Topic == ours.Topic {
					a.pair(string(theirs.TopicID[:]), string(ours.TopicID[:]))
				}
			}
		}
	case *kmsg.MetadataResponse: // for topics that were created without showing an id
		for _, theirs := range kafka.Topics {
			for _, ours := range headgate.(*kmsg.MetadataResponse).Topics {
				if theirs.Topic != nil && ours.Topic != nil && *theirs.Topic == *ours.Topic {
					a.pair(string(theirs.TopicID[:]), string(ours.TopicID[:]))
				}
			}
		}
	}
}

// toHeadgate returns a copy of a request with Headgate's ids.
func (a aliases) toHeadgate(request kmsg.Request) (kmsg.Request, error) {
	translated := kmsg.RequestForKey(request.Key())
	translated.SetVersion(request.GetVersion())
	if err := translated.ReadFrom(request.AppendTo(nil)); err != nil {
		return nil, err
	}
	a.replace(reflect.ValueOf(translated).Elem())
	return translated, nil
}

func (a aliases) replace(value reflect.Value) {
	switch {
	case value.Kind() == reflect.String:
		value.SetString(a.of(value.String()))
	case value.Kind() == reflect.Array:
		copy(value.Bytes(), a.of(string(value.Bytes())))
	case value.Kind() == reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				a.replace(inner)
			}
		}
	case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
		for i := range value.Len() {
			a.replace(value.Index(i))
		}
	}
}
