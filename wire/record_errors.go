package wire

import "fmt"

// RecordError names one record for which its batch was refused.
type RecordError struct {
	Index   int32  // the record's position in its batch, from 0
	Message string // empty is sent as null
}

// RecordsError refuses a batch for the faults of single records. Clients use it to tell those records from the rest.
type RecordsError struct {
	Cause *Error
	// Records names all of them, in order. A client takes a record that the list leaves out to be valid, so a batch with
	// more than [ProduceRules.MaxRecordErrors] of them gets a plain [*Error].
	Records []RecordError
}

// Error returns the code's name and a message about the first record.
func (e *RecordsError) Error() string { return e.Cause.Error() }

// Unwrap returns the cause.
func (e *RecordsError) Unwrap() error { return e.Cause }

// recordFaults gathers the faults of one batch's records.
type recordFaults struct {
	maxNamed int
	named    []RecordError
	count    int
	first    RecordError // that has the batch's code
	code     ErrorCode
}

func (f *recordFaults) add(index int32, code ErrorCode, message string) {
	fault := RecordError{Index: index, Message: message}
	// As in Kafka, one invalid timestamp decides the batch's code.
	if f.count == 0 || code == InvalidTimestamp && f.code != code {
		f.first, f.code = fault, code
	}
	f.count++
	if f.count <= f.maxNamed {
		f.named = append(f.named, fault)
	} else {
		f.named = nil
	}
}

func (f *recordFaults) err() error {
	if f.count == 0 {
		return nil
	}
	message := fmt.Sprintf("record %d is refused: %s", f.first.Index, f.first.Message)
	if f.count > 1 {
		message += fmt.Sprintf(" (%d of the batch's records are refused)", f.count)
	}
	cause := &Error{Code: f.code, Message: message}
	if f.named == nil {
		return cause
	}
	return &RecordsError{Cause: cause, Records: f.named}
}
