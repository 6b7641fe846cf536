// The command itself is a library, so that the fuzzer can link its parsers.
import AtRestCLI

runCommandLine()
