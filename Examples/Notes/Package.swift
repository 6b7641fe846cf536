// swift-tools-version: 6.0
import PackageDescription

let package = Package(
    name: "Notes",
    platforms: [.macOS(.v13)],
    dependencies: [.package(name: "AtRest", path: "../..")],
    targets: [
        .executableTarget(
            name: "Notes",
            dependencies: ["AtRest", "AtRestAudit", "AtRestLegacy"].map { .product(name: $0, package: "AtRest") })
    ]
)
