package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/wire"
)

// batchFlags are the flags that produce and bench share.
type batchFlags struct{ acks, codec string }

func (b *batchFlags) register(command *cobra.Command, defaultAcks string) {
	command.Flags().StringVar(&b.acks, "acks", defaultAcks, "`who` must have a record: all, 1 (the leader) or 0 (nobody)")
	command.Flags().StringVarP(&b.codec, "compression", "z", "none", "`codec`: none, gzip, snappy, lz4 or zstd")
}

// resolve returns acks as a Produce request carries it.
func (b *batchFlags) resolve() (acks int16, codec wire.Codec, err error) {
	acks, known := map[string]int16{"all": -1, "-1": -1, "1": 1, "0": 0}[strings.ToLower(b.acks)]
	if !known {
		return 0, 0, exit.Usagef("--acks is all, 1 or 0, not %q", b.acks)
	}
	codec, err = wire.ParseCodec(b.codec)
	if err != nil {
		return 0, 0, exit.Usagef("-z: %w", err)
	}
	return acks, codec, nil
}
