#!/bin/sh
# A simulated `ofed_info -s`.
echo 'MLNX_OFED_LINUX-24.10-simulated:'
