/* Moves planets around a star in small steps, and reports the energy of the system. */

#include "../workload.h"

#include <math.h>

enum { BODIES = 6 };

struct body {
    double position[3], velocity[3], mass;
};

static void advance(struct body *bodies, int count, double time) {
    for (int i = 0; i < count; i++) {
        struct body *a = &bodies[i];
        for (int j = i + 1; j < count; j++) {
            struct body *b = &bodies[j];
            double dx = a->position[0] - b->position[0];
            double dy = a->position[1] - b->position[1];
            double dz = a->position[2] - b->position[2];
            double squared = dx * dx + dy * dy + dz * dz, pull = time / (squared * sqrt(squared));
            a->velocity[0] -= dx * b->mass * pull;
            a->velocity[1] -= dy * b->mass * pull;
            a->velocity[2] -= dz * b->mass * pull;
            b->velocity[0] += dx * a->mass * pull;
            b->velocity[1] += dy * a->mass * pull;
            b->velocity[2] += dz * a->mass * pull;
        }
    }
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) bodies[i].position[axis] += time * bodies[i].velocity[axis];
    }
}

static double energy(const struct body *bodies, int count) {
    double total = 0;
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) total += bodies[i].mass * bodies[i].velocity[axis] * bodies[i].velocity[axis] / 2;
        for (int j = i + 1; j < count; j++) {
            double squared = 0;
            for (int axis = 0; axis < 3; axis++) {
                double difference = bodies[i].position[axis] - bodies[j].position[axis];
                squared += difference * difference;
            }
            total -= bodies[i].mass * bodies[j].mass / sqrt(squared);
        }
    }
    return total;
}

int main(int argc, char **argv) {
    struct body bodies[BODIES] = {{.mass = 40}};
    for (int i = 1; i < BODIES; i++) {
        double radius = 2.0 * i * i + 1;
        bodies[i] = (struct body){{radius, 0, 0.1 * i}, {0, sqrt(40 / radius), 0}, 0.004 * i};
    }
    printf("%.9f\n", energy(bodies, BODIES));
    for (int step = scaled(argc, argv, 5000000); step > 0; step--) advance(bodies, BODIES, 0.01);
    printf("%.9f %.6f\n", energy(bodies, BODIES), bodies[1].position[0]);
    return 0;
}
