#pragma once

#include "chat/reply_parser.h"
#include "engine/engine.h"
#include "qwick/model.h"

namespace qwick {

// Submits the request, and turns its tokens into deltas and a reply on the calling thread.
Reply read_reply(Engine& engine, Request request, ReplyParser parser, const GenerateOptions& options);

}  // namespace qwick
