// The magnetic field of a coil of straight wire segments at probe points, by the Biot-Savart law.
#include "harness.h"
#include <cmath>
#include <cstddef>
#include <span>

struct Vec3 {
  float x, y, z;
};

static Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
static Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
static Vec3 operator*(Vec3 a, float s) { return {a.x * s, a.y * s, a.z * s}; }
static float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vec3 cross(Vec3 a, Vec3 b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }

static Vec3 segment_field(Vec3 from, Vec3 to, Vec3 probe, float radius) {
  Vec3 r = probe - (from + to) * 0.5f;
  float distance2 = dot(r, r) + radius * radius;
  return cross(to - from, r) * (1.0f / (distance2 * std::sqrt(distance2)));
}

KERNEL void coil_field(std::span<const Vec3> wire, float current, float radius, std::span<const Vec3> probes,
                       std::span<Vec3> field) {
  for (std::size_t p = 0; p < probes.size(); ++p) {
    Vec3 total{0, 0, 0};
    for (std::size_t s = 0; s + 1 < wire.size(); ++s)
      total = total + segment_field(wire[s], wire[s + 1], probes[p], radius);
    field[p] = total * (1e-7f * current);
  }
}

static std::span<Vec3> points(std::size_t count) { return {reinterpret_cast<Vec3 *>(floats(3 * count)), count}; }

int timed_size() { return 2500; }

void run(int n) {
  auto wire = points(n + 1), probes = points(3 * n), field = points(3 * n);
  start();
  coil_field(wire, 120.0f, 0.01f, probes, field);
  stop();
}
