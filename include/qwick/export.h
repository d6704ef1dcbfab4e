#pragma once

// Marks what the shared library exports. Every other symbol in it is hidden.
#define QWICK_API __attribute__((visibility("default")))
