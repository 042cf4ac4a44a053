cmake_minimum_required(VERSION 3.20)
project(gram CXX)
add_executable(program main.cpp)
