import AtRest
import Foundation

/// Arguments, signals and exit.
enum ThisProcess {
    static func prepare() {
        // Were one of these closed, the next file opened would take its place and receive our messages.
        for descriptor in [STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO] where fcntl(descriptor, F_GETFD) < 0 {
            _ = open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY)
        }
        // A core file would hold keys and plaintext.
        SystemCalls.forbidCoreFiles()
        // A file size limit then fails the write, as a full disk does.
        signal(SIGXFSZ, SIG_IGN)

        // The TPM's libraries would write their own lines among ours.
        setenv("TSS2_LOG", "all+none", 0)

        SignalCleanup.enable()
        for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE] {
            // One that the parent process ignores, as nohup does, stays ignored.
            let previous = signal(number, SIG_IGN)
            guard previous == nil else { continue }
            signal(number) { number in
                if SignalCleanup.postpone(number) { return }
                SignalCleanup.removeFiles()
                Terminal.restoreEcho()
                signal(number, SIG_DFL)
                raise(number)
            }
        }
    }

    static func arguments() throws -> [String] {
        try (1..<max(1, Int(CommandLine.argc))).map { index in
            // Swift would repair the text, and so name another file.
            guard let bytes = CommandLine.unsafeArgv[index], let text = String(validatingCString: bytes) else {
                throw AtRestError(
                    .invalidArgument, "argument \(index) is not UTF-8",
                    hint: "a file with such a name can be given through the shell's < or >")
            }
            return text
        }
    }

    /// As other commands do when `head` has seen enough: no message, and a status that says so.
    static func endAsIfByPipe() -> Never {
        raise(SIGPIPE)
        exit(.system)
    }

    static func exit(_ status: ExitStatus) -> Never { Foundation.exit(status.rawValue) }
}
