// An app for the tests that need the library in a process of its own, to measure or to kill.
import AtRest
import Foundation

let arguments = Array(CommandLine.arguments.dropFirst())
switch arguments.first {
case "many-files": try await manyFiles(in: URL(fileURLWithPath: arguments[1]))
case "vault", "light":
    try useVault(at: URL(fileURLWithPath: arguments[1]), keyPath: arguments[2], lightly: arguments[0] == "light")
case "sample": try migrateSampleApp(in: URL(fileURLWithPath: arguments[1]), keyPath: arguments[2])
case "mixed": try MixedWork(in: URL(fileURLWithPath: arguments[1]), keyPath: arguments[2]).run()
case "stores": try StoreOwner(in: URL(fileURLWithPath: arguments[1]), keyPath: arguments[2]).run()
case "busy":
    let folders = arguments[1...2].map { URL(fileURLWithPath: $0) }
    try await BusyWork(disk: folders[0], elsewhere: folders[1], seed: UInt64(arguments[3]) ?? 0).run()
case "store-secrets", "read-secrets": try useKeyring(storing: arguments[0] == "store-secrets")
case "exit-while-working": try exitWhileWorking()
default: exit(2)
}
