import AtRestAudit
import AtRestLegacy
import Foundation
import Testing

@testable import AtRest

/// Each runs on a stack of 512 KiB, as Apple's worker threads have.
@Suite struct NestingTests {
    enum Form: CaseIterable { case jsonArrays, jsonObjects, xml, xmlWithDecoys, oldStyle, binary }

    static let depths = [64, 65, 400, 513, 100_000]
    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func onSmallStack(_ body: @escaping @Sendable () throws -> Void) throws {
        try Background(stackSize: 512 << 10, body).value()
    }

    /// A property list is a dictionary of one member, "a".
    func document(_ form: Form, depth: Int, leaf: String = "leaf") -> Data {
        func nested(_ open: String, _ middle: String, _ close: String, _ count: Int) -> String {
            String(repeating: open, count: count) + middle + String(repeating: close, count: count)
        }
        switch form {
        case .jsonArrays: return nested("[", "\"\(leaf)\"", "]", depth).data
        case .jsonObjects: return nested(#"{"]\"":"#, "\"\(leaf)\"", "}", depth).data
        case .oldStyle: return "{a = \(nested("(/*)*/", "\"\(leaf))\"", ")", depth - 1));}".data
        case .xml, .xmlWithDecoys:
            let open = form == .xml ? "<array>" : "<array><!-- > </array> --><string><![CDATA[></array>]]></string>"
            let inner = nested(open, "<string>\(leaf)</string>", "</array>", depth - 1)
            return "<?xml version=\"1.0\"?><plist><dict><key>a</key>\(inner)</dict></plist>".data
        case .binary:
            func number(_ value: Int, size: Int) -> [UInt8] {
                (0..<size).reversed().map { UInt8(truncatingIfNeeded: value >> (8 * $0)) }
            }
            var objects = [[0xD1] + number(depth, size: 4) + number(1, size: 4)]
            objects += (1..<depth).map { [0xA1] + number($0 + 1, size: 4) }
            objects.append([0x51, UInt8(ascii: "a")])
            var bytes = Array("bplist00".utf8)
            var table: [UInt8] = []
            for object in objects {
                table += number(bytes.count, size: 4)
                bytes += object
            }
            let counts = [objects.count, 0, bytes.count].flatMap { number($0, size: 8) }
            return Data(bytes + table + [0, 0, 0, 0, 0, 0, 4, 4] + counts)
        }
    }

    @Test(arguments: Form.allCases, depths)
    func storingIsRefusedByNamePastTheLimit(form: Form, depth: Int) throws {
        let content = document(form, depth: depth)
        let url = try fixture.scratch.write("list", content)
        let outcome = Locked<AtRestError?>(nil)
        try onSmallStack { [vault] in
            let error = failure {
                if form == .jsonArrays || form == .jsonObjects {
                    try vault.preferences.setJSON(content, named: "a")
                } else {
                    try vault.preferences.importPropertyList(at: url)
                }
                _ = try vault.preferences.json(named: "a")
                _ = try vault.preferences.propertyList(named: "a")
            }
            outcome.withValue { $0 = error }
        }
        #expect(outcome.withValue { $0?.hint?.contains("nestingDepth") } == (depth > 64 ? true : nil))
        #expect(try vault.preferences.names() == (depth > 64 ? [] : ["a"]))
    }

    @Test(arguments: Form.allCases.filter { $0 != .oldStyle }, depths)
    func theAuditSaysWhatItSearchedOnlyAsBytes(form: Form, depth: Int) throws {
        let url = try fixture.scratch.write("file", document(form, depth: depth))
        let reasons = Locked<[String]>([])
        try onSmallStack { try reasons.withValue { $0 = try Audit().run(at: url).skipped.map(\.reason) } }
        #expect(reasons.withValue { $0.map { $0.contains("nested more deeply") } } == (depth > 64 ? [true] : []))
    }

    @Test func documentsInsideEachOtherShareTheLimit() throws {
        var content = document(.jsonArrays, depth: 60)
        for _ in 0..<7 { content = document(.jsonArrays, depth: 60, leaf: content.base64EncodedString()) }
        let chain = (0..<300).map {
            "<dict><key>next</key><dict><key>CF$UID</key><integer>\($0 + 1)</integer></dict></dict>"
        }
        let archive = """
            <plist><dict><key>$top</key>\(chain[0])<key>$objects</key><array>\(chain.joined())</array></dict></plist>
            """
        let wrapped = document(.jsonArrays, depth: 55, leaf: archive)
        for (index, file) in [content, wrapped].enumerated() {
            let url = try fixture.scratch.write("file\(index)", file)
            let count = Locked(-1)
            try onSmallStack { try count.withValue { $0 = try Audit().run(at: url).skipped.count } }
            #expect(count.withValue { $0 } == 1 - index)
        }
    }

    @Test func otherReadersOfJSONRefuseItToo() throws {
        let deep = document(.jsonObjects, depth: 500)
        try fixture.scratch.write("vault/vault.json", deep)
        let errors = Locked<[AtRestError.Code?]>([])
        try onSmallStack { [fixture] in
            let format = try OldApp().format.checking(.json)
            let codes = [
                failure { try TinkKeyset.load(from: .data(deep)) },
                failure { try AuditBaseline.load(from: .data(deep)) },
                failure { try format.decrypt(OldApp().encrypt(deep)) }, failure { try fixture.open() },
                failure { try SQLRow(columns: ["a"], values: [.blob(deep)]).decode([String: Int].self) },
            ]
            errors.withValue { $0 = codes.map(\.?.code) }
        }
        #expect(errors.withValue { $0 } == [.limitExceeded, .limitExceeded, .limitExceeded, nil, .invalidArgument])
    }

    @Test func aDeepValueThatIsAlreadyStoredStillOpens() throws {
        var limits = Limits()
        limits.nestingDepth = 1000
        let generous = try Vault.open(at: fixture.url, using: fixture.key, limits: limits)
        let url = try fixture.scratch.write("list", document(.binary, depth: 450))
        try onLargeStack {
            try generous.preferences.importPropertyList(at: url)
            try generous.preferences.setJSON(document(.jsonArrays, depth: 450), named: "b")
            var value: Any = 1
            for _ in 0..<513 { value = [value] }
            expectRefusal(.limitExceeded, naming: "nested") {
                try generous.preferences.setPropertyList(value, named: "c")
            }
        }
        let lengths = Locked<[Int?]>([])
        try onSmallStack { [vault] in
            for name in ["a", "b"] {
                _ = try vault.preferences.propertyList(named: name)
                let length = try vault.preferences.json(named: name)?.count
                lengths.withValue { $0.append(length) }
            }
        }
        #expect(lengths.withValue { $0 } == [901, 906])
    }
}
