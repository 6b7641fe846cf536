import Foundation
import Testing

/// Set by `make test-slow`.
let isThorough = ProcessInfo.processInfo.environment["ATREST_THOROUGH"] != nil

/// The published vectors, and the files that other programs wrote.
enum TestData {
    static let folder = ProcessInfo.processInfo.environment["ATREST_TEST_DATA"].flatMap { $0.isEmpty ? nil : $0 }

    static func url(_ path: String) throws -> URL {
        URL(fileURLWithPath: try #require(folder)).appendingPathComponent(path)
    }

    static func read(_ path: String) throws -> Data { try Data(contentsOf: url(path)) }

    static func decode<Value: Decodable>(_ path: String) throws -> Value {
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        return try decoder.decode(Value.self, from: read(path))
    }
}

extension Trait where Self == ConditionTrait {
    static var needsTestData: Self { .enabled(if: TestData.folder != nil, "ATREST_TEST_DATA is not set") }
}
