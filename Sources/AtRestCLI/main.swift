import AtRest

ThisProcess.prepare()
do {
    switch try Parser.parse(ThisProcess.arguments(), under: .root) {
    case .help(let command, let path): try Console.print(Help.text(for: command, path: path))
    case .version: try Console.print((["atrest \(Release.version)"] + Release.systemLibraries).joined(separator: "\n"))
    case .run(let action, let arguments): try action(arguments)
    }
} catch let status as ExitStatus {
    ThisProcess.exit(status)
} catch {
    ThisProcess.exit(Console.report(error))
}
