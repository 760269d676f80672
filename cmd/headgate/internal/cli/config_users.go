package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
	"github.com/headgate-kafka/headgate/handlers"
)

const maxPasswordBytes = 4096

func newAddUserCommand() *cobra.Command {
	return withUsersFile(&cobra.Command{
		Use:   "add-user NAME",
		Short: "Add a user to the users file, or change a password",
		Long: `Add a user to the users file, or change a password. The file holds only salted hashes.

The password is asked for on a terminal, and is otherwise the first line of standard input.
A running server reads the file again on SIGHUP.`,
	}, func(command *cobra.Command, path, name string) error {
		password, err := readPassword(command)
		if err != nil {
			return err
		}
		return handlers.AddUser(path, name, password)
	})
}

func newRemoveUserCommand() *cobra.Command {
	return withUsersFile(&cobra.Command{
		Use:   "remove-user NAME",
		Short: "Remove a user from the users file",
	}, func(_ *cobra.Command, path, name string) error {
		return handlers.RemoveUser(path, name)
	})
}

func withUsersFile(command *cobra.Command, run func(command *cobra.Command, path, name string) error) *cobra.Command {
	path := command.Flags().String("sasl-users-file", os.Getenv("HEADGATE_SASL_USERS_FILE"), "the `path` of the users file (also HEADGATE_SASL_USERS_FILE)")
	command.Args = cobra.ExactArgs(1)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		if *path == "" {
			return exit.Usagef("name the users file with --sasl-users-file")
		}
		return run(command, *path, arguments[0])
	}
	return command
}

// readPassword has no flag to read: other users of the machine can see those.
func readPassword(command *cobra.Command) (string, error) {
	if terminal, ok := command.InOrStdin().(*os.File); ok && term.IsTerminal(int(terminal.Fd())) {
		return askTwice(terminal, command.ErrOrStderr())
	}
	text := transform.NewReader(command.InOrStdin(), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	line, err := bufio.NewReaderSize(text, maxPasswordBytes+len("\r\n")).ReadSlice('\n')
	password := strings.TrimRight(string(line), "\r\n")
	if errors.Is(err, bufio.ErrBufferFull) || len(password) > maxPasswordBytes {
		return "", fmt.Errorf("the password is longer than %d bytes", maxPasswordBytes)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("reading the password: %w", err)
	}
	if password == "" {
		return "", errors.New("no password on standard input")
	}
	if err := inputfile.CheckText(password); err != nil {
		return "", fmt.Errorf("the password: %w", err)
	}
	return password, nil
}

func askTwice(terminal *os.File, prompts io.Writer) (string, error) {
	var answers [2]string
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(prompts, prompt)
		answer, err := term.ReadPassword(int(terminal.Fd()))
		fmt.Fprintln(prompts)
		if err != nil {
			return "", fmt.Errorf("reading the password: %w", err)
		}
		answers[i] = string(answer)
	}
	if answers[0] != answers[1] {
		return "", errors.New("the two passwords differ")
	}
	return answers[0], nil
}
