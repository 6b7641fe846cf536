// swift-tools-version: 6.0
import PackageDescription

let package: Package = Package(
    name: "AtRest",
    platforms: [.iOS(.v16), .macOS(.v13)],
    products: [
        .library(name: "AtRest", targets: ["AtRest"]),
        .executable(name: "atrest", targets: ["AtRestCLI"]),
    ],
    targets: [
        .systemLibrary(name: "COpenSSL", pkgConfig: "libcrypto", providers: [.apt(["libssl-dev"])]),
        .systemLibrary(name: "CLinux"),
        .target(
            name: "AtRestCore",
            dependencies: [
                .target(name: "COpenSSL", condition: .when(platforms: [.linux])),
                .target(name: "CLinux", condition: .when(platforms: [.linux])),
            ]),
        .target(name: "AtRestStreams", dependencies: ["AtRestCore"]),
        .target(name: "AtRest", dependencies: ["AtRestCore", "AtRestStreams"]),
        .executableTarget(name: "AtRestCLI", dependencies: ["AtRest"]),
        .executableTarget(name: "AtRestBenchmarks", dependencies: ["AtRest"], path: "Benchmarks/Library"),
        .executableTarget(name: "AtRestTestApp", dependencies: ["AtRest"], path: "Tests/App"),
        .testTarget(name: "AtRestTests", dependencies: ["AtRest"], path: "Tests/Library"),
    ],
    swiftLanguageModes: [.v6]
)
