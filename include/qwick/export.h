#pragma once

// Marks what the shared library exports. Every other symbol in it is hidden.
#ifndef QWICK_API
#define QWICK_API __attribute__((visibility("default")))
#endif
