// A stand-in, for the manual's samples. The names and labels are SwiftUI's. A view here is only the texts that it shows.

@MainActor
public protocol View {
    associatedtype Body: View

    @ViewBuilder var body: Body { get }
}

public struct StandInTexts: View {
    fileprivate let texts: [String]

    public var body: StandInTexts { return self }
}

extension View {
    public var standInTexts: [String] { (self as? StandInTexts)?.texts ?? body.standInTexts }
}

@MainActor @resultBuilder
public enum ViewBuilder {
    public static func buildExpression(_ view: some View) -> StandInTexts { StandInTexts(texts: view.standInTexts) }
    public static func buildBlock(_ parts: StandInTexts...) -> StandInTexts {
        StandInTexts(texts: parts.flatMap(\.texts))
    }
    public static func buildOptional(_ part: StandInTexts?) -> StandInTexts { part ?? StandInTexts(texts: []) }
    public static func buildEither(first part: StandInTexts) -> StandInTexts { part }
    public static func buildEither(second part: StandInTexts) -> StandInTexts { part }
}

public typealias Text = StandInTexts
public typealias Label = StandInTexts
public typealias Toggle = StandInTexts
public typealias ProgressView = StandInTexts
public typealias List = StandInTexts

extension StandInTexts {
    public init() { texts = [] }
    public init(_ content: String) { texts = [content] }
    public init(_ title: String, systemImage: String) { texts = [title] }
    public init(_ title: String, isOn: Binding<Bool>) { texts = ["\(title): \(isOn.wrappedValue)"] }
    public init<Element: Identifiable>(_ data: [Element], @ViewBuilder rowContent: (Element) -> some View) {
        texts = data.flatMap { rowContent($0).standInTexts }
    }
}
