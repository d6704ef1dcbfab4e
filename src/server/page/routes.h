#pragma once

namespace qwick::server {
class Call;
}

namespace qwick::server::page {

void send_file(Call& call);

}  // namespace qwick::server::page
