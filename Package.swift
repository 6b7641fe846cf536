// swift-tools-version: 6.0
import PackageDescription

// A flag, and not canImport, so that AppleCheck can compile the same files against its stand-ins.
let apple: [SwiftSetting] = [.define("APPLE", .when(platforms: [.iOS, .macOS, .macCatalyst, .visionOS]))]

let privacy: String = "PrivacyInfo.xcprivacy"

// Apple's SDKs have SQLite, and need neither pkg-config nor OpenSSL.
#if os(Linux)
let (libcrypto, sqlite): (String?, String?) = ("libcrypto", "sqlite3")
let resources: [Resource] = []
#else
let (libcrypto, sqlite): (String?, String?) = (nil, nil)
let resources: [Resource] = [.copy(privacy)]
#endif

func onLinux(_ name: String) -> Target.Dependency { .target(name: name, condition: .when(platforms: [.linux])) }

let package: Package = Package(
    name: "AtRest",
    platforms: [.iOS(.v16), .macOS(.v13)],
    products: [
        .library(name: "AtRest", targets: ["AtRest"]),
        .library(name: "AtRestApple", targets: ["AtRestApple"]),
        .library(name: "AtRestLegacy", targets: ["AtRestLegacy"]),
        .library(name: "AtRestAudit", targets: ["AtRestAudit"]),
        .executable(name: "atrest", targets: ["AtRestMain"]),
    ],
    targets: [
        .systemLibrary(name: "COpenSSL", pkgConfig: libcrypto, providers: [.apt(["libssl-dev"])]),
        .systemLibrary(name: "CSQLite", pkgConfig: sqlite, providers: [.apt(["libsqlite3-dev"])]),
        .systemLibrary(name: "CLinux"),
        .target(
            name: "AtRestCore", dependencies: [onLinux("COpenSSL"), onLinux("CLinux")],
            exclude: resources.isEmpty ? [privacy] : [], resources: resources, swiftSettings: apple),
        .target(name: "AtRestKeys", dependencies: ["AtRestCore"], swiftSettings: apple),
        .target(name: "AtRestStreams", dependencies: ["AtRestCore", "AtRestKeys"]),
        .target(name: "AtRestDatabase", dependencies: ["AtRestCore", "CSQLite"]),
        .target(name: "AtRestFields", dependencies: ["AtRestCore", "AtRestDatabase"]),
        .target(
            name: "AtRest",
            dependencies: ["AtRestCore", "AtRestKeys", "AtRestStreams", "AtRestDatabase", "AtRestFields"],
            swiftSettings: apple),
        .target(name: "AtRestApple", dependencies: ["AtRest"], swiftSettings: apple),
        .target(name: "AtRestLegacy", dependencies: ["AtRest"], swiftSettings: apple),
        .target(name: "AtRestAudit", dependencies: ["AtRest"]),
        .target(name: "AtRestCLI", dependencies: ["AtRest", "AtRestAudit", "AtRestLegacy"], swiftSettings: apple),
        .executableTarget(name: "AtRestMain", dependencies: ["AtRestCLI"]),
        .executableTarget(
            name: "AtRestBenchmarks", dependencies: ["AtRest", "AtRestLegacy", "CSQLite"], path: "Benchmarks/Library",
            swiftSettings: apple),
        .executableTarget(name: "AtRestTestApp", dependencies: ["AtRest", "AtRestLegacy"], path: "Tests/App"),
        .target(name: "AtRestFuzzing", dependencies: ["AtRestAudit", "AtRestLegacy", "AtRestCLI"], path: "Tests/Fuzz"),
        .testTarget(
            name: "AtRestTests", dependencies: ["AtRest", "AtRestApple", "AtRestAudit", "AtRestLegacy", "CSQLite"],
            path: "Tests/Library",
            swiftSettings: apple),
        .testTarget(
            name: "AtRestSamples", dependencies: ["AtRestApple", "AtRestAudit", "AtRestLegacy"], path: "Tests/Samples",
            packageAccess: false, swiftSettings: apple),
    ],
    swiftLanguageModes: [.v6]
)
