// pixels_probe PICTURE MAX_PIXELS > PPM: a picture as a model is given it.

#include <iostream>

#include "base/os/file.h"
#include "image/read_pixels.h"
#include "support/probe.h"

namespace qwick {
namespace {

void run(const std::vector<std::string>& arguments) {
  constexpr std::uint64_t kPlenty = 1 << 30;
  const Pixels pixels =
      image::read_pixels(read_file(arguments.at(1), kPlenty),
                         {.min_pixels = 1 << 16, .max_pixels = std::stoi(arguments.at(2)), .max_held_bytes = kPlenty});
  std::cout << "P6 " << pixels.width << ' ' << pixels.height << " 255\n";
  std::cout.write(reinterpret_cast<const char*>(pixels.rgb.data()), std::ssize(pixels.rgb));
}

}  // namespace
}  // namespace qwick

int main(int argc, char** argv) { return qwick::test::run_probe(argc, argv, qwick::run); }
