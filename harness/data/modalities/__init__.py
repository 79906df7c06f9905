"""The types of input that a walk can have. Each is one `Modality`, found through an entry point.

`modality` has the base class, and `array` the subclass that most inputs and plug-ins use. The
`packed_` modules hold what is sent to workers, so they import nothing of the store.
"""
