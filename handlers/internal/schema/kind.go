package schema

// A Kind says what a field means. Kinds combine with |.
type Kind uint32

// End is the kind of the last field of every walk.
const End Kind = 0

// The kinds that the table marks.
const (
	Topic Kind = 1 << iota
	TopicID
	Group
	TransactionalID
	// Pattern is a regular expression for topics or transactional ids.
	Pattern
	// Resource is a name in the APIs for configs, ACLs and coordinators. Whether it
	// is a topic's, a group's or another's is told by a ResourceType, in the API's
	// own numbering. That comes before or after it, and old versions may have none.
	Resource
	ResourceType
	// AutoCreate is the byte with which a Metadata request lets its topics be
	// created. Before version 4 there is none, and they may be.
	AutoCreate
	// Replica is the id with which a Fetch claims to be a follower's.
	Replica
	// FetchBytes are the least and the most that a Fetch asks for in all, in that order.
	FetchBytes
	// Session and SessionEpoch say which fetch session a Fetch belongs to.
	Session
	SessionEpoch

	// Node, Host and Port are the address of a broker or a controller. The hosts of
	// clients, in groups and ACLs, have no kind.
	Node
	Host
	Port
	// EndpointType says whether DescribeCluster lists brokers or controllers.
	EndpointType

	ErrorCode
	Throttle
	// Records is reported without its Value, and may reach past what has arrived.
	Records

	// APIKey, MinVersion and MaxVersion are an entry of an ApiVersions response.
	APIKey
	MinVersion
	MaxVersion

	// The remaining kinds are the structure around the other wanted fields, which
	// an edit must keep right. They come in this order:
	//
	//	Array (fields Element)...
	//	TagCount (TagSize fields)...

	// Array is the length of the innermost array around a wanted field.
	Array
	// Element is the whole of an element of such an array. It is reported after its
	// fields, and may reach past what has arrived.
	Element
	// TagCount is the number of a structure's tagged fields, if one of those could
	// hold a wanted field.
	TagCount
	// TagSize is the size of a tagged field that holds a wanted field.
	TagSize

	// everywhere asks for the structure also where it holds nothing that is wanted.
	everywhere

	structure = Array | Element | TagCount | TagSize
)

// kindsByName has the marks of the table.
var kindsByName = map[string]Kind{
	"Topic": Topic, "TopicID": TopicID, "Group": Group, "TransactionalID": TransactionalID,
	"Pattern": Pattern, "Resource": Resource, "ResourceType": ResourceType, "AutoCreate": AutoCreate,
	"Replica": Replica, "FetchBytes": FetchBytes, "Session": Session, "SessionEpoch": SessionEpoch,
	"Node": Node, "Host": Host, "Port": Port, "EndpointType": EndpointType,
	"ErrorCode": ErrorCode, "Throttle": Throttle, "Records": Records,
	"APIKey": APIKey, "MinVersion": MinVersion, "MaxVersion": MaxVersion,
}

// A Field is something that a walker has found.
type Field struct {
	Kind Kind
	// Start and End are offsets in the message. They include a string's length.
	Start, End int
	// Number is the value of an integer, or else a length or count: -1 for null.
	Number int
	// Value is the content of a string or a topic id, borrowed from the input. It
	// is nil for null.
	Value []byte
}
