package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	marked = Array - 1 // every kind that the table marks
	names  = Topic | TopicID | Group | TransactionalID | Resource

	// fill gives numbers this value or a higher one. No default of kmsg that has a
	// kind is as high, so a lower number was not in the version.
	leastNumber = 40
)

// A sample is a random message, as kmsg decodes it and as a walker takes it.
type sample struct {
	key      wire.APIKey
	version  int16
	response bool
	decoded  message
	header   int // bytes before the body
	bytes    []byte
}

func (s sample) String() string { return fmt.Sprintf("%T v%d", s.decoded, s.version) }

func (s sample) empty() (empty message) {
	if empty = kmsg.RequestForKey(int16(s.key)); s.response {
		empty = kmsg.ResponseForKey(int16(s.key))
	}
	empty.SetVersion(s.version)
	return empty
}

// queries has one query for each direction.
type queries struct{ requests, responses *Query }

func both(kinds Kind) queries { return queries{Requests(kinds), Responses(kinds)} }

func (q queries) walk(s sample) Walker {
	if s.response {
		return q.responses.Walk(s.key, s.version, len(s.bytes))
	}
	return q.requests.Walk(s.key, s.version, len(s.bytes))
}

// eachSample visits some requests and responses of every version of every API.
func eachSample(t testing.TB, rounds int, visit func(sample)) {
	random := rand.New(rand.NewPCG(1, uint64(rounds)))
	for key := range wire.MaxAPIKey + 1 {
		for version := range key.MaxVersion() + 1 {
			for round := range 2 * rounds {
				s := sample{key: key, version: version, response: round%2 == 1}
				original := s.empty()
				fill(random, reflect.ValueOf(original).Elem())
				if s.response {
					s.bytes = wire.AppendResponseHeader(nil, key, version, 7)
				}
				if len(s.bytes) > 4 {
					s.bytes = append(s.bytes[:4], 1, 77, 2, 'h', 'i') // a header tag of the future
				}
				s.header, s.bytes, s.decoded = len(s.bytes), original.AppendTo(s.bytes), s.empty()
				if err := s.decoded.ReadFrom(s.bytes[s.header:]); err != nil {
					t.Fatalf("%v: %v", s, err)
				}
				visit(s)
			}
		}
	}
}

func fill(random *rand.Rand, value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for field := range fieldsOf(value) {
			fill(random, value.FieldByIndex(field.Index))
		}
		for tags := tagsOf(value); tags != nil && random.IntN(4) == 0; {
			tags.Set(uint32(50+random.IntN(20000)), make([]byte, random.IntN(150)))
		}
	case reflect.Slice, reflect.Array:
		if value.Kind() == reflect.Slice && random.IntN(8) > 0 {
			length := random.IntN(4)
			if value.Type().Elem().Kind() == reflect.Uint8 {
				length = random.IntN(200)
			}
			value.Set(reflect.MakeSlice(value.Type(), length, length))
		}
		for i := range value.Len() {
			fill(random, value.Index(i))
		}
	case reflect.Pointer:
		if random.IntN(4) > 0 {
			value.Set(reflect.New(value.Type().Elem()))
			fill(random, value.Elem())
		}
	case reflect.String:
		value.SetString(fmt.Sprint(random.Uint32(), strings.Repeat("x", 130*(random.IntN(8)/7))))
	case reflect.Bool:
		value.SetBool(random.IntN(2) == 0)
	case reflect.Uint8, reflect.Uint16:
		value.SetUint(leastNumber + random.Uint64N(1<<value.Type().Bits()-leastNumber))
	case reflect.Float64:
		value.SetFloat(random.Float64())
	default:
		value.SetInt(leastNumber + random.Int64N(1<<(value.Type().Bits()-1)-1-leastNumber))
	}
}

// inventory is what kmsg has decoded.
type inventory struct {
	fields []string // those that have a kind and a value, as summary gives them
	count  int      // array elements and unknown tags
}

func inventoryOf(decoded message, kinds Kind) (found inventory) {
	found.add(reflect.ValueOf(decoded), End, kinds)
	slices.Sort(found.fields)
	return found
}

func (i *inventory) add(value reflect.Value, kind, kinds Kind) {
	switch form := formOf(value.Type()); {
	case value.Kind() == reflect.Pointer:
		if !value.IsNil() {
			i.add(value.Elem(), kind, kinds)
		}
	case form == "":
		for field := range fieldsOf(value) {
			mark, _ := markOf(value.Type(), field)
			i.add(value.FieldByIndex(field.Index), kindsByName[mark], kinds)
		}
		if tags := tagsOf(value); tags != nil {
			i.count += tags.Len()
		}
	case strings.HasPrefix(form, "[]"):
		i.count += value.Len()
		for _, element := range value.Seq2() {
			i.add(element, kind, kinds)
		}
	case kind&kinds == 0 || value.IsZero():
	case form == "string":
		i.fields = append(i.fields, summary(Field{Kind: kind, Number: value.Len(), Value: []byte(value.String())}))
	case form == "uuid":
		i.fields = append(i.fields, summary(Field{Kind: kind, Number: 16, Value: value.Bytes()}))
	case value.Kind() == reflect.Bool:
		i.fields = append(i.fields, summary(Field{Kind: kind, Number: 1}))
	case form == "bytes":
		if value.Len() > 0 {
			i.fields = append(i.fields, summary(Field{Kind: kind, Number: value.Len()}))
		}
	default:
		if number := int(value.Convert(reflect.TypeFor[int]()).Int()); number >= leastNumber && number != math.MaxInt32 { // kmsg's default, where a version lacks the field
			i.fields = append(i.fields, summary(Field{Kind: kind, Number: number}))
		}
	}
}

func summary(field Field) string {
	return fmt.Sprintf("%#x %d %q", field.Kind, field.Number, field.Value)
}

// summaries leaves out the structure, and what is null or empty.
func summaries(fields []Field) (all []string) {
	for _, field := range fields {
		if field.Kind&marked != 0 && field.Number > 0 {
			all = append(all, summary(field))
		}
	}
	slices.Sort(all)
	return all
}

// walkInPieces shows a walker only what follows its offset, and a piece more each
// time that it asks.
func walkInPieces(walker Walker, input []byte, piece int) (fields []Field, err error) {
	for arrived := min(piece, len(input)); ; {
		at := walker.Offset()
		field, err := walker.Next(input[at:max(at, arrived)], at)
		switch {
		case errors.Is(err, wire.ErrTruncated) && arrived < len(input):
			arrived = min(max(at, arrived)+piece, len(input))
		case err != nil || field.Kind == End:
			return fields, err
		default:
			fields = append(fields, field)
		}
	}
}

func walkWhole(t *testing.T, query queries, s sample) []Field {
	t.Helper()
	fields, err := walkInPieces(query.walk(s), s.bytes, len(s.bytes))
	if err != nil {
		t.Fatalf("%v: %v in %x", s, err, s.bytes)
	}
	return fields
}

func TestFindsWhatKmsgDecodes(t *testing.T) {
	byKinds := map[Kind]queries{marked: both(marked | structure)}
	for _, kind := range kindsByName {
		byKinds[kind] = both(kind) // each compiles to other steps
	}
	var seen Kind
	eachSample(t, 4, func(s sample) {
		for kinds, query := range byKinds {
			fields := walkWhole(t, query, s)
			if got, want := summaries(fields), inventoryOf(s.decoded, kinds).fields; !slices.Equal(got, want) {
				t.Fatalf("%v:\n got %v\nwant %v", s, got, want)
			}
			for _, field := range fields {
				seen |= field.Kind
				if !bytes.HasSuffix(s.bytes[field.Start:field.End], field.Value) {
					t.Fatalf("%v: %+v does not end in its value", s, field)
				}
			}
		}
	})
	if seen != marked|structure {
		t.Errorf("the kinds %#x were never found", (marked|structure)&^seen)
	}
}

func TestPiecesGiveTheSameFields(t *testing.T) {
	query := both(marked | structure)
	eachSample(t, 2, func(s sample) {
		want := walkWhole(t, query, s)
		for _, piece := range []int{1, 7} {
			if got, err := walkInPieces(query.walk(s), s.bytes, piece); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%v in pieces of %d: error %v\n got %v\nwant %v", s, piece, err, got, want)
			}
		}
	})
}

// Cutting an element out, and lowering its array's length, is how an item is filtered.
func TestAnElementCanBeCutOut(t *testing.T) {
	query, cuts := both(names|Array|Element), 0
	eachSample(t, 2, func(s sample) {
		var open []Field // an array for each element that is still to end
		fields := walkWhole(t, query, s)
		for _, field := range fields {
			if field.Kind == Array {
				open = append(open, slices.Repeat([]Field{field}, max(field.Number, 0))...)
			}
			if field.Kind != Element {
				continue
			}
			array := open[len(open)-1]
			open = open[:len(open)-1]
			cut, decoded := slices.Concat(s.bytes[:field.Start], s.bytes[field.End:]), s.empty()
			cut[array.End-1]--
			if err := decoded.ReadFrom(cut[s.header:]); err != nil || !bytes.Equal(decoded.AppendTo(nil), cut[s.header:]) {
				t.Fatalf("%v is broken without %+v: %v", s, field, err)
			}
			kept := slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return field.Start <= f.Start && f.End <= field.End })
			if got, want := inventoryOf(decoded, names).fields, summaries(kept); !slices.Equal(got, want) {
				t.Fatalf("%v without %+v:\n got %v\nwant %v", s, field, got, want)
			}
			cuts++
		}
	})
	if cuts < 1000 {
		t.Errorf("only %d elements were found", cuts)
	}
}

func TestCountsWhatKmsgDecodes(t *testing.T) {
	eachSample(t, 3, func(s sample) {
		if s.response {
			return
		}
		// kmsg does not say how many of its known tags it met.
		request, _, _ := strings.Cut(paragraphs[s.key], "Response:")
		got, err := CountRequest(s.key, s.version, append(slices.Clone(s.bytes), "trailing"...))
		if want := inventoryOf(s.decoded, End).count; err != nil || got < want || got > want && !strings.Contains(request, "#") {
			t.Fatalf("%v: got %d and error %v, want %d", s, got, err, want)
		}
		for length := max(len(s.bytes)-40, 0); length < len(s.bytes); length++ {
			if _, err := CountRequest(s.key, s.version, s.bytes[:length]); !errors.Is(err, wire.ErrMalformed) {
				t.Fatalf("%v cut to %d of %d bytes: error %v", s, length, len(s.bytes), err)
			}
		}
	})
}

func TestWalkingAllocatesNothing(t *testing.T) {
	var samples []sample
	eachSample(t, 1, func(s sample) { samples = append(samples, s) })
	query := both(marked | structure)
	allocations := testing.AllocsPerRun(1, func() {
		for _, s := range samples {
			for walker, kind := query.walk(s), marked; kind != End; {
				field, _ := walker.Next(s.bytes, 0)
				kind = field.Kind
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestTheWalkerHasRoomForEveryList(t *testing.T) {
	deepest := 0
	for _, query := range []*Query{Requests(marked | everywhere), Responses(marked | everywhere)} {
		for key := range wire.MaxAPIKey + 1 {
			for _, steps := range query.compile(key) {
				depth := 0
				for _, step := range steps {
					depth += map[action]int{beginList: 1, repeat: -1}[step.action]
					deepest = max(deepest, depth)
				}
			}
		}
	}
	if deepest != maxDepth {
		t.Errorf("maxDepth is %d, and should be %d", maxDepth, deepest)
	}
}

func TestRecordsNeedNotArrive(t *testing.T) {
	records := make([]byte, 1<<20)
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: records}}
	body := (&kmsg.ProduceRequest{Version: 12, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "first", Partitions: partitions}, {Topic: "second", Partitions: partitions},
	}}).AppendTo(nil)
	walker := Requests(Topic).Walk(wire.Produce, 12, len(body))
	for _, want := range []string{"first", "second"} {
		at := walker.Offset()
		window := body[at : at+32]
		if field, err := walker.Next(window, at); err != nil || string(field.Value) != want {
			t.Fatalf("got %+v and error %v, want %s", field, err, want)
		}
		if _, err := walker.Next(window, at); !errors.Is(err, wire.ErrTruncated) || walker.Offset() < at+len(records) {
			t.Fatalf("at the records of %s: error %v, offset %d", want, err, walker.Offset())
		}
	}
}

func TestARefusalOfApiVersionsHasTheFirstLayout(t *testing.T) {
	refusal := wire.AppendResponse(nil, 7, &kmsg.ApiVersionsResponse{
		ErrorCode: int16(wire.UnsupportedVersion), ApiKeys: []kmsg.ApiVersionsResponseApiKey{{ApiKey: 18, MaxVersion: 2}},
	})
	fields, err := walkInPieces(Responses(ErrorCode|MaxVersion|Throttle).Walk(wire.APIVersions, 4, len(refusal)), refusal, 1)
	want := []Field{{Kind: ErrorCode, Start: 4, End: 6, Number: 35}, {Kind: MaxVersion, Start: 14, End: 16, Number: 2}}
	if err != nil || !reflect.DeepEqual(fields, want) {
		t.Errorf("got %+v and error %v", fields, err)
	}
	if code, err := FirstErrorCode(wire.APIVersions, 4, refusal[:6], len(refusal)); code != wire.UnsupportedVersion || err != nil {
		t.Errorf("the first error code is %v, with error %v", code, err)
	}
}

// Each of these is the start of a request that claims to be 100 MB long.
func TestBadInputIsKnownBeforeTheRestArrives(t *testing.T) {
	fetch := (&kmsg.FetchRequest{Version: 17, ReplicaState: kmsg.NewFetchRequestReplicaState()}).AppendTo(nil)
	fetch = fetch[:len(fetch)-1] // up to its count of tags
	for name, test := range map[string]struct {
		key     wire.APIKey
		version int16
		start   string
		want    error
	}{
		"more elements than bytes":      {wire.Metadata, 1, "\x7f\xff\xff\xff", wire.ErrMalformed},
		"more numbers than bytes":       {wire.OffsetFetch, 1, "\x00\x00\x00\x00\x00\x01\x00\x00\x02\x00\x00\x00", wire.ErrMalformed},
		"a varint without an end":       {wire.Metadata, 9, "\x80\x80\x80\x80\x80", wire.ErrMalformed},
		"a varint above 31 bits":        {wire.Metadata, 9, "\x80\x80\x80\x80\x08", wire.ErrMalformed},
		"a name above Kafka's limit":    {wire.Metadata, 9, "\x02\x81\x80\x02", wire.ErrMalformed},
		"a known tag with a false size": {wire.Fetch, 17, string(fetch) + "\x01\x00\x09\x02c", wire.ErrMalformed},
		"a null that kmsg reads on":     {wire.DescribeTopicPartitions, 0, "\x01\x00\x00\x00\x00\xfe", wire.ErrMalformed},
		"half a name":                   {wire.Metadata, 9, "\x02\x05to", wire.ErrTruncated},
		"half a varint":                 {wire.Metadata, 9, "\x80", wire.ErrTruncated},
		"a version of the future":       {wire.Metadata, 99, "", ErrUnknownVersion},
		"a negative version":            {wire.Metadata, -1, "", ErrUnknownVersion},
		"an API of the future":          {9000, 0, "", ErrUnknownVersion},
	} {
		walker := Requests(Topic|everywhere).Walk(test.key, test.version, 100e6)
		field, err := walker.Next([]byte(test.start), 0)
		for field.Kind != End {
			field, err = walker.Next([]byte(test.start), 0)
		}
		if !errors.Is(err, test.want) {
			t.Errorf("%s: error %v, want %v", name, err, test.want)
		}
	}
}

// A loop whose steps read nothing would run as often as a count says, on no input.
func TestEveryLoopReadsInput(t *testing.T) {
	for _, query := range []*Query{Requests(everywhere), Responses(everywhere)} {
		for key := range wire.MaxAPIKey + 1 {
			for version, steps := range query.compile(key) {
				for i, last := range steps {
					if last.action == repeat && steps[last.jump].reads == nothing || last.action == skipItems && last.size == 0 {
						t.Errorf("%v v%d: the list at step %d may take no bytes", key, version, i)
					}
				}
			}
		}
	}
}

func FuzzWalker(f *testing.F) {
	eachSample(f, 1, func(s sample) {
		if s.version == 0 || s.version == s.key.MaxVersion() {
			f.Add(uint8(s.key), uint8(s.version), s.response, s.bytes, uint8(len(s.bytes)))
		}
	})
	f.Add(uint8(wire.Metadata), uint8(1), false, binary.BigEndian.AppendUint32(nil, 1<<31-1), uint8(0))
	query := both(marked | structure | everywhere)
	f.Fuzz(func(t *testing.T, key, version uint8, response bool, input []byte, piece uint8) {
		s := sample{key: wire.APIKey(key), version: int16(version), response: response, bytes: input}
		want, wantErr := walkInPieces(query.walk(s), input, len(input))
		got, err := walkInPieces(query.walk(s), input, 1+int(piece))
		if errors.Is(wantErr, wire.ErrTruncated) || !errors.Is(err, wantErr) || !reflect.DeepEqual(got, want) {
			t.Fatalf("in pieces %v, error %v; whole %v, error %v", got, err, want, wantErr)
		}
		for _, field := range want {
			if field.Start < 0 || field.Start >= field.End || field.End > len(input) {
				t.Fatalf("%+v is not within %d bytes", field, len(input))
			}
		}
		if response || errors.Is(err, ErrUnknownVersion) {
			return
		}
		count, err := CountRequest(s.key, s.version, input)
		if decoded := s.empty(); err == nil && decoded.ReadFrom(input) == nil {
			if least := inventoryOf(decoded, End).count; count < least || count > len(input) {
				t.Fatalf("counted %d in %d bytes, where kmsg decodes %d", count, len(input), least)
			}
		}
	})
}
