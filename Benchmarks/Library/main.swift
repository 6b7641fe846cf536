// The measurements that have to be made inside one process. The scripts beside this folder run them.
import AtRest
import Foundation

let arguments: [String] = Array(CommandLine.arguments.dropFirst())
switch (arguments.first, arguments.count) {
case ("ranges", 4): try RangeBenchmark.run(format: arguments[1], keyPath: arguments[2], path: arguments[3])
case ("database", 4): try DatabaseBenchmark.run(format: arguments[1], path: arguments[2], script: arguments[3])
case ("vault", 4): try VaultBenchmark(path: arguments[2], keyPath: arguments[3]).run(arguments[1])
case ("light-write", 4): try VaultBenchmark(path: arguments[1], keyPath: arguments[2]).writeOnce(arguments[3])
case ("write", 5):
    try WriteBenchmark(path: arguments[1], keyPath: arguments[2]).run(arguments[3], count: Int(arguments[4]) ?? 0)
case ("cipher", 2): try CipherBenchmark.run(size: Int(arguments[1]) ?? 0)
case ("phone", 5):
    try PhoneBenchmark(url: URL(fileURLWithPath: arguments[2]), keyPath: arguments[3], other: arguments[4]).run(
        arguments[1])
case ("busy", 5):
    try await BusyBenchmark(path: arguments[1], keyPath: arguments[2]).run(arguments[3], count: Int(arguments[4]) ?? 0)
case ("fields", 6):
    try FieldBenchmark(path: arguments[1], keyPath: arguments[2]).run(arguments[3], arguments[4], arguments[5])
case ("migrate", 4): try MigrationBenchmark.run(folder: arguments[1], vaultPath: arguments[2], keyPath: arguments[3])
case ("routing", 2): try RoutingBenchmark.run(in: URL(fileURLWithPath: arguments[1]))
case ("devices", 2): try DeviceBenchmark.run(in: URL(fileURLWithPath: arguments[1]))
case ("scrypt", 2): try ScryptBenchmark.run(ours: arguments[1] == "ours")
default: throw AtRestError(.invalidArgument, "run the benchmarks with `make bench`")
}

func seconds(_ work: () throws -> Void) rethrows -> Double {
    try ContinuousClock().measure(work) / .seconds(1)
}
