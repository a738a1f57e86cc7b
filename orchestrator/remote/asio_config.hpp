#pragma once

// Comes before any other part of Asio.
//
// With a timerfd, Asio sets a timer that is due to the absolute time 0. Under faketime, with which people try out
// windows and ages, that time never comes. epoll's own time-out serves as well, and Asio has no switch for it.
#include <boost/asio/detail/config.hpp>
#undef BOOST_ASIO_HAS_TIMERFD
