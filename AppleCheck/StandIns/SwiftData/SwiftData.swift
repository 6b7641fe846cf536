// A stand-in, for the manual's recipe. The names are from https://developer.apple.com/documentation/swiftdata/ + model()
// and query. It stores nothing: a query filters the objects that a test has bound.
@_exported import Foundation
@_exported import Observation

/// Apple's also makes the properties observable, and persistent.
@attached(member, names: arbitrary) @attached(extension, conformances: Observable)
public macro Model() = #externalMacro(module: "ObservationMacros", type: "ObservableMacro")

@MainActor public var standInModels: [Any] = []

@MainActor @propertyWrapper
public struct Query<Element> {
    private var filter: Predicate<Element>?

    public init() {}
    public init(filter: Predicate<Element>) { self.filter = filter }

    public var wrappedValue: [Element] {
        standInModels.compactMap { $0 as? Element }.filter { (try? filter?.evaluate($0)) ?? true }
    }
}
