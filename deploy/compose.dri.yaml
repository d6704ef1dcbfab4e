# Gives the server of compose.yaml an Intel or AMD GPU, through Mesa's Vulkan drivers.
#   export QWICK_API_KEY=... RENDER_GROUP=$(stat --format=%g /dev/dri/renderD128)
#   docker compose -f deploy/compose.yaml -f deploy/compose.dri.yaml up --detach --build

services:
  qwick:
    build:
      args:
        GPU_PACKAGES: libvulkan1 mesa-vulkan-drivers
    devices: [/dev/dri]
    group_add:
      - ${RENDER_GROUP:?set RENDER_GROUP to the number of the group that owns /dev/dri/renderD128}
    tmpfs: [/tmp]
    # An integrated GPU's memory counts as the container's, and the driver needs some too.
    mem_limit: ${QWICK_MEMORY:-4g}
    memswap_limit: ${QWICK_MEMORY:-4g}
