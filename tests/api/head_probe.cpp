// Loads a model without speculation, which needs no coarse copy of the head, and then asks for one.
#include "qwick/model.h"

int main(int count, char** arguments) {
  if (count != 2) return 2;
  qwick::Model({.model = arguments[1], .draft_depth = 0}).finish_head();
}
