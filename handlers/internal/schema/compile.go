package schema

import (
	"slices"

	"github.com/headgate-kafka/headgate/wire"
)

// primitives has the types of a fixed size, and how to read those that can have
// a kind.
var primitives = map[string]struct {
	size   uint16
	number encoding
}{
	"int8": {1, asInt8}, "int16": {2, asInt16}, "uint16": {2, asUint16}, "int32": {4, asInt32},
	"int64": {size: 8}, "uuid": {size: 16},
}

// A compiler turns the definition of a message into the steps for one version.
type compiler struct {
	kinds    Kind
	version  int16
	flexible bool

	steps []step
	skip  uint16 // bytes of unwanted fields that the next step will step over
}

// compile returns the steps for each version of an API.
func (q *Query) compile(key wire.APIKey) [][]step {
	versions := make([][]step, Newest(key)+1)
	request, response := definitions(key)
	for version := range int16(len(versions)) {
		c := compiler{kinds: q.kinds, version: version, flexible: key.Flexible(version)}
		if q.responses {
			c.response(key, response)
		} else {
			c.message(request)
		}
		versions[version] = slices.Clone(c.steps)
	}
	return versions
}

func (c *compiler) response(key wire.APIKey, response definition) {
	c.skip = 4 // correlation id
	if key != wire.APIVersions {
		c.tags(nil)
		c.message(response)
		return
	}
	// A client must be able to read a refusal of its version, so ApiVersions has
	// no tags in its header, and a refusal has the layout of version 0.
	refused := c.add(step{action: jumpIfRefused, reads: asInt16})
	c.message(response)
	c.land(refused)
	c.version, c.flexible = 0, false
	c.message(response)
}

// message leaves out all that follows the last wanted field.
func (c *compiler) message(message definition) {
	fields := c.present(message.fields)
	if c.kinds&everywhere == 0 && !slices.ContainsFunc(fields, c.wantedTag) {
		for len(fields) > 0 && !c.holdsWanted(fields[len(fields)-1]) {
			fields = fields[:len(fields)-1]
		}
		c.untagged(fields)
	} else {
		c.untagged(fields)
		c.tags(fields)
	}
	c.add(step{action: finish})
}

func (c *compiler) untagged(fields []definition) {
	for _, field := range fields {
		if field.tag < 0 {
			c.field(field)
		}
	}
}

func (c *compiler) field(field definition) {
	switch {
	case field.array:
		c.array(field)
	case field.nullable:
		null := c.add(step{action: jumpIfNull, reads: asInt8})
		c.value(field)
		c.land(null)
	default:
		c.value(field)
	}
}

// value compiles a field that is no array, or an element of one.
func (c *compiler) value(field definition) {
	wanted, primitive := field.kind&c.kinds, primitives[field.primitive]
	switch {
	case field.primitive == "":
		fields := c.present(field.fields)
		c.untagged(fields)
		c.tags(fields)
	case field.primitive == "bytes":
		c.add(step{action: skipItems, reads: c.length(asInt32), size: 1, report: wanted})
	case field.primitive == "string" && wanted == 0:
		c.add(step{action: skipItems, reads: c.length(asInt16), size: 1})
	case field.primitive == "string":
		c.add(step{action: takeValue, reads: c.length(asInt16), report: wanted})
	case wanted == 0:
		c.skip += primitive.size
	case field.primitive == "uuid":
		c.add(step{action: takeValue, size: primitive.size, report: wanted})
	default:
		c.add(step{action: proceed, reads: primitive.number, report: wanted})
	}
}

func (c *compiler) array(field definition) {
	report := c.structure(c.holdsWantedDirectly(field))
	begin := c.add(step{action: beginList, reads: c.length(asInt32), report: report & Array})
	c.value(field)
	if len(c.steps) == begin+1 {
		// The elements are of one size. Without a loop, a count cannot cause work
		// for bytes that have not arrived.
		c.steps[begin].action, c.steps[begin].size = skipItems, c.skip
		c.skip = 0
		return
	}
	c.add(step{action: repeat, jump: uint16(begin + 1), report: report & Element})
	c.land(begin)
}

// tags compiles the tagged fields that end a structure. A known one is entered
// even if nothing in it is wanted, to check its size. Kafka reads it by its type
// and ignores the size, so a false size could hide other fields from a walker.
func (c *compiler) tags(fields []definition) {
	if !c.flexible {
		return
	}
	report := c.structure(slices.ContainsFunc(fields, c.wantedTag))
	begin := c.add(step{action: beginList, reads: asVarint, report: report & TagCount})
	c.add(step{action: readTag, reads: asVarint})
	var ends []int
	for _, field := range fields {
		if field.tag >= 0 {
			other := c.add(step{action: jumpIfOtherTag, size: uint16(field.tag)})
			c.add(step{action: beginTag, reads: asVarint, report: c.structure(c.holdsWanted(field)) & TagSize})
			c.field(field)
			ends = append(ends, c.add(step{action: endTag}))
			c.land(other)
		}
	}
	c.add(step{action: skipItems, reads: asVarint, size: 1})
	for _, end := range ends {
		c.land(end)
	}
	c.add(step{action: repeat, jump: uint16(begin + 1)})
	c.land(begin)
}

// add appends a step, and returns its index.
func (c *compiler) add(next step) int {
	next.skip, c.skip = c.skip, 0
	c.steps = append(c.steps, next)
	return len(c.steps) - 1
}

// land makes an earlier step jump to the step that is added next.
func (c *compiler) land(from int) {
	if c.skip > 0 { // these bytes are not on the path of the jump
		c.add(step{action: proceed})
	}
	c.steps[from].jump = uint16(len(c.steps))
}

func (c *compiler) length(classic encoding) encoding {
	if c.flexible {
		return asCompactLength
	}
	return classic
}

// structure returns the kinds of structure to report.
func (c *compiler) structure(holdsWanted bool) Kind {
	if holdsWanted || c.kinds&everywhere != 0 {
		return c.kinds & structure
	}
	return 0
}

// present returns the fields that the version has.
func (c *compiler) present(fields []definition) []definition {
	return slices.DeleteFunc(slices.Clone(fields), func(field definition) bool {
		return c.version < field.oldest || c.version > field.newest
	})
}

func (c *compiler) holdsWanted(field definition) bool {
	return field.kind&c.kinds != 0 || slices.ContainsFunc(c.present(field.fields), c.holdsWanted)
}

// holdsWantedDirectly does not look into the arrays inside a field.
func (c *compiler) holdsWantedDirectly(field definition) bool {
	return field.kind&c.kinds != 0 || slices.ContainsFunc(c.present(field.fields), func(inner definition) bool {
		return !inner.array && c.holdsWantedDirectly(inner)
	})
}

func (c *compiler) wantedTag(field definition) bool { return field.tag >= 0 && c.holdsWanted(field) }
