@_exported import AtRest
