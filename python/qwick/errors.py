"""Each message names the cause. The classes are the command's exit codes 2 to 10, in order."""


class Error(Exception):
    pass


class InvalidArgumentError(Error, ValueError):
    pass


class NotFoundError(Error, FileNotFoundError):
    pass


class BadModelError(Error, ValueError):
    pass


class UnsupportedError(Error, ValueError):
    pass


class ContextOverflowError(Error, ValueError):
    pass


class OutOfMemoryError(Error, MemoryError):
    pass


class StorageError(Error, OSError):
    pass


class NetworkError(Error, ConnectionError):
    pass


class RefusedError(Error, PermissionError):
    pass
