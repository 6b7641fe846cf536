import AtRest
import Foundation

/// Runs what this process was asked to, and ends it with a status if that fails.
package func runCommandLine() {
    ThisProcess.prepare()
    do {
        switch try Parser.parse(ThisProcess.arguments(), under: .root) {
        case .help(let command, let path): try Console.print(Help.text(for: command, path: path))
        case .version:
            try Console.print(
                (["atrest \(AtRestRelease.version)"] + AtRestRelease.systemLibraries).joined(separator: "\n"))
        case .run(let action, let arguments): try action(arguments)
        }
    } catch let status as ExitStatus {
        ThisProcess.exit(status)
    } catch let error as AtRestError where (error.underlyingError as? POSIXError)?.code == .EPIPE {
        ThisProcess.endAsIfByPipe()
    } catch {
        ThisProcess.exit(Console.report(error))
    }
}
