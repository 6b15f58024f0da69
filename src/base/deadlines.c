#include "base/deadlines.h"

#include <stddef.h>

static void put(struct deadline **link, struct deadline *deadline)
{
    *link = deadline;
    if (deadline)
        deadline->link = link;
}

/* Joins two heaps. The siblings of their roots are ignored. */
static struct deadline *meld(struct deadline *a, struct deadline *b)
{
    if (!a || !b)
        return a ? a : b;
    struct deadline *root = b->when < a->when ? b : a, *other = root == a ? b : a;
    put(&other->sibling, root->child);
    put(&root->child, other);
    return root;
}

/* Pairs from the left, then joins from the right, which is what keeps the heap shallow. */
static struct deadline *meld_siblings(struct deadline *first)
{
    struct deadline *pairs = NULL, *root = NULL;
    while (first) {
        struct deadline *second = first->sibling, *rest = second ? second->sibling : NULL;
        struct deadline *pair = meld(first, second);
        pair->sibling = pairs;
        pairs = pair;
        first = rest;
    }
    while (pairs) {
        struct deadline *rest = pairs->sibling;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

void deadlines_set(struct deadlines *deadlines, struct deadline *deadline, uint64_t when)
{
    struct deadline *orphans = NULL;
    if (deadline->when) {
        put(deadline->link, deadline->sibling);
        orphans = meld_siblings(deadline->child);
    }
    *deadline = (struct deadline){.when = when};
    struct deadline *root = meld(meld(deadlines->earliest, orphans), when ? deadline : NULL);
    if (root)
        root->sibling = NULL;
    put(&deadlines->earliest, root);
}
