#pragma once

// What the shared library offers. All else in it is hidden.
#define QWICK_API __attribute__((visibility("default")))
