import AtRest
import Foundation

enum Terminal {
    // Set only while a prompt is open, and read by the signal handler.
    private nonisolated(unsafe) static var promptDescriptor: Int32 = -1
    private nonisolated(unsafe) static var settingsBeforePrompt = termios()

    static var isStandardInput: Bool { isatty(STDIN_FILENO) == 1 }
    static var showsStandardError: Bool { isatty(STDERR_FILENO) == 1 }

    static var canAsk: Bool {
        let descriptor = open("/dev/tty", O_RDWR | O_CLOEXEC)
        return descriptor >= 0 && close(descriptor) == 0
    }

    /// Whether the output at `path`, or standard output for nil, is a terminal.
    static func shows(_ path: String?) -> Bool {
        guard let path else { return isatty(STDOUT_FILENO) == 1 }
        var status = stat()
        guard stat(path, &status) == 0, status.st_mode & S_IFMT == S_IFCHR else { return false }
        let descriptor = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK)
        defer { close(descriptor) }
        return isatty(descriptor) == 1
    }

    static var columns: Int {
        var size = winsize()
        return ioctl(STDERR_FILENO, UInt(TIOCGWINSZ), &size) == 0 && size.ws_col > 0 ? Int(size.ws_col) : 80
    }

    /// Reads a line without echo from the controlling terminal. Returns nil when there is none.
    static func askSecret(_ prompt: String) throws -> Data? {
        let descriptor = open("/dev/tty", O_RDWR | O_CLOEXEC)
        guard descriptor >= 0 else { return nil }
        let terminal = FileHandle(fileDescriptor: descriptor, closeOnDealloc: true)
        guard tcgetattr(descriptor, &settingsBeforePrompt) == 0 else { return nil }
        var quiet = settingsBeforePrompt
        quiet.c_lflag = quiet.c_lflag & ~tcflag_t(ECHO) | tcflag_t(ICANON)
        // A shell turns echo back on when a job is suspended, so suspending is off too.
        let noKey = cc_t(truncatingIfNeeded: fpathconf(descriptor, Int32(_PC_VDISABLE)))
        withUnsafeMutableBytes(of: &quiet.c_cc) { $0[Int(VSUSP)] = noKey }
        promptDescriptor = descriptor
        defer { withExtendedLifetime(terminal, restoreEcho) }
        guard tcsetattr(descriptor, TCSADRAIN, &quiet) == 0 else { return nil }

        try terminal.write(contentsOf: Data(prompt.utf8))
        var line = Data(capacity: 4096)
        var byte: UInt8 = 0
        while read(descriptor, &byte, 1) == 1, byte != 0x0A { line.append(byte) }
        try terminal.write(contentsOf: Data([0x0A]))
        return line
    }

    /// Safe in a signal handler.
    static func restoreEcho() {
        if promptDescriptor >= 0 { tcsetattr(promptDescriptor, TCSANOW, &settingsBeforePrompt) }
        promptDescriptor = -1
    }
}
